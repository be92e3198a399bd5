# SPDX-License-Identifier: GPL-2.0-or-later
"""All of a command is measured: its brief tasks and its setuid programs. The oracle is getrusage."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import bounds
import pytest
from product import NOBODY, PMCCTL, WORKLOADS, pmcctl, report, run, samples_by, wait_until_recording
from pytest import approx

BRIEF = WORKLOADS / "brief_tasks"
RECORD = ["record", "-e", "cpu-clock", "--stacks", "none"]
SOME_GROUP = 65533


def event_of(store):
    return report(store, "--by", "function")["events"][0]


def totals_by_function(store):
    return {row["function"]: row["total"] for row in event_of(store)["rows"]}


@pytest.fixture
def as_nobody(open_folder, root):
    """Runs pmcctl as an ordinary user, in a folder with `brief` and its setgid copy `privileged`."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) not in (1, 2):
        pytest.skip("ordinary users must be able to follow their own threads, and no more")
    shutil.copy(BRIEF, open_folder / "brief")
    make_setgid(open_folder / "privileged")
    return lambda *words: run("./pmcctl", *words, cwd=open_folder, user=NOBODY, group=NOBODY)


def make_setgid(path):
    if os.statvfs(path.parent).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    shutil.copy(BRIEF, path)
    os.chown(path, 0, SOME_GROUP)
    os.chmod(path, 0o2755)
    return path


@pytest.mark.parametrize("tasks", ["processes", "threads", "between"])
def test_brief_tasks_are_sampled_like_long_ones(store, root, tasks):
    result = pmcctl(*RECORD, "-F", 5000, "-o", store, "--", BRIEF, tasks, 2000)
    assert event_of(store)["total"] == bounds.cpu_time(int(result.stdout), 5000, tasks=2000)
    totals = totals_by_function(store)
    in_brief = int(re.search(r"in brief: (\d+)", result.stderr)[1])
    assert totals["brief"] == bounds.cpu_time(in_brief, 5000, tasks=2000)
    assert "[unsampled]" not in totals


def test_so_are_those_of_a_process_that_was_already_running(store, root, spawn):
    process = spawn("sh", "-c", f"read go; {BRIEF} processes 2000", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE)
    recorder = spawn(PMCCTL, *RECORD, "-F", 5000, "-o", store, "--window", "100ms", "-p", process.pid)
    wait_until_recording(store)
    used = int(process.communicate(b"\n")[0])
    assert recorder.wait(timeout=120) == 0
    assert event_of(store)["total"] == bounds.cpu_time(used, 5000, tasks=2000)


def test_neighbours_stay_out_of_the_profile_and_of_its_losses(store, root, spawn):
    spawn(WORKLOADS / "shares", 10**9)
    script = f"{BRIEF} threads 200; kill -STOP $PPID; sleep 2; kill -CONT $PPID; times"
    times = pmcctl(*RECORD, "-c", 50000, "-o", store, "--", "sh", "-c", script).stdout
    assert set(samples_by(store, "process")) <= {"sh", "brief_tasks", "sleep"}
    # The neighbour has lost all but a ring of up to 40,000 samples. Ours are bounded by our CPU time, which
    # `times` cuts short by up to 40 ms, and for which the recorder allows as much again.
    used = sum(map(float, re.findall(r"0m([\d.]+)s", times)))
    event = event_of(store)
    assert event["samples"] + event["lost"] <= (used + 0.08) / 50e-6


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_root_samples_and_counts_a_setgid_program(store, tmp_path, root, wrapper):
    command = [*wrapper, make_setgid(tmp_path / "privileged")]
    used = int(pmcctl(*RECORD, "-F", 5000, "-o", store, "--", *command, "processes", 1000).stdout)
    assert event_of(store)["total"] == bounds.cpu_time(used, 5000, tasks=1000)
    assert totals_by_function(store)["steady"] > used / 10

    counts = tmp_path / "counts"
    used = int(pmcctl("stat", "-e", "cpu-clock,page-faults", "--format", "json", "-o", counts, "--",
                      *command, "faults", 4000).stdout)
    totals = {event["name"]: event["total"] for event in json.loads(counts.read_text())["events"]}
    assert totals["cpu-clock"] == approx(used, rel=bounds.CLOCKS_DIFFER)
    assert totals["page-faults"] == approx(4000, rel=0.1)


@pytest.mark.parametrize("program, least_unsampled", [("./brief", 0.4), ("./privileged", 0.99)])
def test_what_an_ordinary_user_cannot_sample_is_a_row(as_nobody, open_folder, program, least_unsampled):
    result = as_nobody(*RECORD, "--window", "200ms", "-o", "mine", "--raw", "raw", "--",
                       program, "processes", 1500)
    used = int(result.stdout)
    assert "[unsampled]" in result.stderr and ("setuid" in result.stderr or program == "./brief")
    pmcctl("replay", open_folder / "raw", "-o", open_folder / "replayed")
    for store in ("mine", "replayed"):
        assert event_of(open_folder / store)["total"] == approx(used, rel=bounds.CLOCKS_DIFFER)
        assert totals_by_function(open_folder / store)["[unsampled]"] > least_unsampled * used


def test_other_events_are_counted_beside_their_samples_too(as_nobody, open_folder):
    as_nobody("record", "-e", "page-faults", "-c", 10**6, "-o", "mine", "--", "./brief", "faults", 1000)
    assert event_of(open_folder / "mine")["samples"] == 0
    assert 1000 < totals_by_function(open_folder / "mine")["[unsampled]"] < 1200


def test_an_ordinary_users_count_of_a_setgid_program_is_never_zero(as_nobody, open_folder):
    result = as_nobody("stat", "-e", "cpu-clock,page-faults", "--format", "json", "-o", "counts", "--",
                       "./privileged", "faults", 1000)
    counts = json.loads((open_folder / "counts").read_text())
    used = int(result.stdout)
    assert [event["total"] for event in counts["events"]] == [approx(used, rel=bounds.CLOCKS_DIFFER)]
    assert counts["missing"][0]["name"] == "page-faults" and "setuid" in counts["missing"][0]["reason"]


def test_repeat_makes_a_run_of_each(store, tmp_path):
    log = tmp_path / "log"
    pmcctl(*RECORD, "-o", store, "--repeat", 3, "--", "sh", "-c", f"{BRIEF} faults 300 >>{log}")
    assert len(log.read_text().split()) == 3
    each = [report(store, "--run", number)["events"][0]["samples"] for number in (1, 2, 3)]
    assert min(each) > 0 and sum(each) == event_of(store)["samples"]


def test_repeat_stops_at_a_failure(store, tmp_path):
    script = f"echo >>{tmp_path}/log; [ $(wc -l <{tmp_path}/log) = 1 ] || exit 5"
    result = pmcctl(*RECORD, "-o", store, "--repeat", 4, "--", "sh", "-c", script, status=5)
    assert (tmp_path / "log").read_text() == "\n\n" and "run 2 of 4" in result.stderr
