# SPDX-License-Identifier: GPL-2.0-or-later
"""off-cpu on the perf source, with BPF and without, against what programs and the kernel measure."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from languages import PROGRAMS, compile_java
from product import (PMCCTL, ROOT, WORKLOADS, assert_one_line, pmcctl, report, run, wait_until,
                     wait_until_recording)
from waiting import (MS, PROMISED, REASONS, assert_as_measured, measured_in, quota_script, stopped_in,
                     totals_by)

WAITS = WORKLOADS / "waits"
WITHOUT_BPF = ["setpriv", "--bounding-set", "-bpf,-sys_admin"]


def with_tracefs(filesystem):
    """Puts that filesystem where tracefs belongs, for one command."""
    return ["unshare", "-m", "sh", "-ec", f'mount -t {filesystem} none /sys/kernel/tracing; exec "$@"', "sh"]


HOOKS = {"bpf": [], "tracepoint": with_tracefs("tracefs") + WITHOUT_BPF,
         "schedstat": with_tracefs("tmpfs") + WITHOUT_BPF}


@pytest.fixture(autouse=True, scope="module")
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def record(store, *words, hook="bpf", event="off-cpu", **options):
    result = run(*HOOKS[hook], PMCCTL, "record", "-e", event, "-o", store, *words, **options)
    assert ("a record of every switch" in result.stderr) == (hook != "bpf"), result.stderr
    return result


def reasons_in(store, *flags):
    return totals_by("wait", report(store, "-e", "off-cpu", "--by", "wait", *flags))


def stacks_in(store, *flags):
    lines = pmcctl("export", "--dir", store, "--format", "folded", "-e", "off-cpu", *flags).stdout
    return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in lines.splitlines()]


def share_whole(stacks):
    whole = sum(total for frames, total in stacks if "[truncated]" not in frames)
    return whole / sum(total for _, total in stacks)


def start_hung(spawn, threads, *wrapper):
    process = spawn(*wrapper, WAITS, "hang", threads, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "hung\n"
    stats = list(Path(f"/proc/{process.pid}/task").glob("*/stat"))
    wait_until(lambda: all(stat.read_text().split()[2] == "S" for stat in stats))
    return process


def rates_in_windows(store, *flags):
    """Threads' worth of waiting, in each half second."""
    rows = report(store, "-e", "off-cpu", "--by", "time", "--step", "500ms", *flags)["events"][0]["rows"]
    return [row["per_second"] / 1e9 for row in rows]


@pytest.fixture(scope="module",
                params=[pytest.param("bpf", marks=pytest.mark.threads), "tracepoint", "schedstat"])
def mixed(request, tmp_path_factory):
    """A recording of every kind of wait, and what the program measured."""
    store = tmp_path_factory.mktemp("mixed") / "store"
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as on_disk:
        result = record(store, "--raw", store.with_suffix(".raw"), "--", WAITS, "compute", *REASONS,
                        hook=request.param, event="wall", cwd=on_disk)
    return store, measured_in(result.stdout)


def test_each_kind_of_wait_has_its_time_and_reason(mixed):
    store, measured = mixed
    for function in REASONS:
        assert_as_measured(reasons_in(store, "--under", function), measured[function])
    assert share_whole(stacks_in(store)) > 0.95


def test_a_wait_is_split_where_the_thread_wakes(mixed):
    store, measured = mixed
    late = measured["late_wakeups"]
    reasons = reasons_in(store, "--under", "late_wakeups")
    assert late["ready"] > 50 * MS
    assert reasons["cpu"] == pytest.approx(late["ready"], rel=PROMISED)
    assert reasons["sleep"] == pytest.approx(late["off"] - late["ready"], rel=PROMISED)


def test_a_threads_rows_add_up_to_its_lifetime(mixed):
    store, measured = mixed
    rows = totals_by("wait", report(store, "-e", "wall", "--by", "wait", "--tid", measured["main"]["tid"]))
    # The program's own clock misses its start and its end.
    assert rows.total() == pytest.approx(measured["main"]["wall"], rel=0.05)
    assert rows["running"] > 300 * MS


def test_a_raw_stream_keeps_long_waits_and_their_margins(mixed, tmp_path):
    store, _ = mixed
    pmcctl("replay", store.with_suffix(".raw"), "-o", tmp_path / "replayed")
    figures = [{row["wait"]: (row["samples"], pytest.approx(row["total"], rel=0.001))
                for row in report(each, "-e", "off-cpu", "--by", "wait")["events"][0]["rows"]}
               for each in (store, tmp_path / "replayed")]
    assert figures[0] == figures[1]
    (row,) = report(store, "-e", "off-cpu", "--by", "wait", "--wait", "sleep",
                    "--under", "long_sleep")["events"][0]["rows"]
    assert row["samples"] == pytest.approx(row["total"] * 997 / 1e9, rel=0.02)


def test_totals_are_those_of_perf_sched(store, tmp_path):
    perf = [*with_tracefs("tracefs"), "perf", "sched"]
    result = run(*perf, "record", "-o", tmp_path / "perf.data", "-m", "16M", "--", PMCCTL, "record", "-e",
                 "off-cpu", "-o", store, "--", WAITS, "short_sleeps", "late_wakeups")
    tid = measured_in("\n".join(re.findall("^{.*", result.stdout, re.M)))["main"]["tid"]
    history = run(*perf, "timehist", "-i", tmp_path / "perf.data").stdout
    # Each turn's wait and its part on the run queue, in milliseconds, from the exec on.
    turns = re.findall(rf" waits\[{tid}(?:/{tid})?\] +([\d.]+) +([\d.]+) ", history)[1:]
    assert len(turns) > 1000
    reasons = reasons_in(store, "--tid", tid)
    assert reasons.total() == pytest.approx(sum(float(turn[0]) for turn in turns) * MS, rel=PROMISED)
    assert reasons["cpu"] == pytest.approx(sum(float(turn[1]) for turn in turns) * MS, rel=PROMISED)


@pytest.mark.parametrize("hook", HOOKS)
def test_waits_of_a_microsecond_add_up(store, hook):
    measured = measured_in(record(store, "--", WAITS, "ping-pong", 150_000, hook=hook).stdout)
    for side in ("ping", "pong"):
        assert reasons_in(store, "--tid", measured[side]["tid"]).total() == pytest.approx(
            measured[side]["off"], rel=PROMISED)
    stacks = stacks_in(store, "--tid", measured["pong"]["tid"])
    under_pong = sum(total for frames, total in stacks if "pong" in frames)
    # Without BPF few of so many switches have a stack, and a rare kind of wait may find none.
    stackless = 0 if hook == "bpf" else sum(total for frames, total in stacks if frames[-1] == "schedule")
    assert under_pong + stackless == pytest.approx(measured["pong"]["off"], rel=PROMISED)
    assert under_pong > 0


def test_a_preempted_thread_is_charged_to_its_own_code(store):
    lines = [json.loads(line) for line in record(store, "--", WAITS, "spin", 3, 150).stdout.splitlines()]
    assert reasons_in(store)["cpu"] == pytest.approx(sum(line["ready"] for line in lines), rel=PROMISED)
    functions = totals_by("function", report(store, "--by", "function", "--wait", "cpu", "--mode", "user"))
    assert functions.most_common(1)[0][0] == "burn"


@pytest.mark.parametrize("hook", [pytest.param("bpf", marks=pytest.mark.threads), "schedstat"])
def test_a_process_that_hung_before_we_began_counts_in_each_window(store, spawn, hook):
    # Only a process with no more capabilities than ours can be read.
    process = start_hung(spawn, 3, *WITHOUT_BPF)
    record(store, "-p", process.pid, "--duration", "2s", "--window", "500ms", hook=hook)
    rates = rates_in_windows(store)
    assert len(rates) >= 3 and rates == [pytest.approx(4, rel=0.02)] * len(rates)
    reasons = reasons_in(store, "--under", "deadlocked")
    assert reasons == {"lock": pytest.approx(0.75 * reasons_in(store).total(), rel=0.01)}
    assert set(reasons_in(store, "--under", "never_answered")) == {"other"}
    # /proc does not tell the frame pointer, on which this program's frames hang.
    assert share_whole(stacks_in(store)) == (1 if hook == "bpf" else 0)


@pytest.mark.parametrize("hook", ["bpf", "schedstat"])
def test_a_process_that_hangs_shows_while_it_does(store, spawn, hook):
    recorder = spawn(*HOOKS[hook], PMCCTL, "record", "-e", "off-cpu", "-o", store, "--window", "500ms", "--",
                     WAITS, "hang", 200, stdout=subprocess.DEVNULL)
    wait_until_recording(store)
    wait_until(lambda: rates_in_windows(store)[1:][-2:] == [pytest.approx(201, rel=0.02)] * 2)
    wait_until(lambda: share_whole(stacks_in(store, "--under", "deadlocked")) > 0.9)
    recorder.terminate()
    recorder.wait()


@pytest.mark.parametrize("hook", ["bpf", "schedstat"])
def test_a_sleeper_that_is_killed_waits_no_more(store, spawn, hook):
    hung = start_hung(spawn, 3, *WITHOUT_BPF)
    recorder = spawn(*HOOKS[hook], PMCCTL, "record", "-a", "-e", "off-cpu", "-o", store, "--window", "500ms")
    wait_until_recording(store)
    hung.kill()
    hung.wait()
    windows = report(store)["windows"]
    wait_until(lambda: report(store)["windows"] > windows + 4)
    recorder.terminate()
    recorder.wait()
    rates = rates_in_windows(store, "--pid", hung.pid)
    assert rates[0] > 0 and rates[-2:] == [0, 0]


@pytest.mark.parametrize("hook", ["bpf", "schedstat"])
def test_stat_adds_waits_up(spawn, tmp_path, hook):
    stat = [*HOOKS[hook], PMCCTL, "stat", "-e", "wall", "--format", "json", "-o", tmp_path / "counts"]
    measured = measured_in(run(*stat, "--", WAITS, "short_sleeps", "compute").stdout)["main"]
    totals = {event["name"]: event["total"]
              for event in json.loads((tmp_path / "counts").read_text())["events"]}
    assert totals["off-cpu"] == pytest.approx(measured["off"], rel=PROMISED)
    assert totals["off-cpu"] + totals["cpu-clock"] == pytest.approx(measured["wall"], rel=PROMISED)
    run(*stat, "-p", start_hung(spawn, 3, *WITHOUT_BPF).pid, "--duration", "300ms")
    _, waits = json.loads((tmp_path / "counts").read_text())["events"]
    assert waits["per_second"] == pytest.approx(4e9, rel=0.02)


def test_the_reason_needs_no_stacks(store):
    result = record(store, "--stacks", "none", "--", WAITS, "empty_poll", "socket_reads")
    measured = measured_in(result.stdout)
    reasons = reasons_in(store, "--tid", measured["main"]["tid"])
    for function in ("empty_poll", "socket_reads"):
        assert reasons[REASONS[function]] == pytest.approx(
            measured[function]["off"] - measured[function]["ready"], rel=PROMISED)


@pytest.mark.parametrize("language", ["python", "java"])
def test_interpreted_frames_of_threads_that_wake_and_that_do_not(store, spawn, tmp_path, language):
    command, prefix, suffix = (["/usr/bin/python3", PROGRAMS / "waiter.py"], "", "")
    if language == "java":
        command, prefix, suffix = (["java", "-cp", compile_java(tmp_path), "shop.Waiter"], "shop.Waiter.",
                                   "()")
    recorder = spawn(PMCCTL, "record", "-e", "off-cpu", "-o", store, "--window", "500ms", "--", *command,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    napped = int(recorder.stdout.readline())
    time.sleep(1)
    recorder.communicate()
    assert reasons_in(store, "--under",
                      f"{prefix}naps{suffix}").total() == pytest.approx(napped, rel=PROMISED)
    assert reasons_in(store, "--under", f"{prefix}stuck{suffix}")["lock"] > napped + 1000 * MS
    assert share_whole(stacks_in(store, "--under", f"{prefix}stuck{suffix}")) > 0.95


@pytest.fixture
def cgroup_in():
    """cgroup_in(mount) names a new cgroup, which is removed when the test ends."""
    folders = []

    def name(mount):
        folders.append(Path(mount) / f"pmcsample-test-{os.getpid()}")
        return folders[-1]

    yield name
    for folder in folders:
        wait_until(lambda: not folder.exists() or not (folder / "cgroup.procs").read_text())
        shutil.rmtree(folder, onerror=lambda *_: None)


def in_cgroup(folder):
    return ["sh", "-ec", f'echo $$ >{folder}/cgroup.procs; exec "$@"', "sh"]


@pytest.mark.parametrize("threads", [pytest.param(1, marks=pytest.mark.threads), 3])
def test_a_quota_shows_as_throttling(store, cgroup_in, threads):
    version_1 = run("findmnt", "-nfo", "TARGET", "-t", "cgroup", "-O", "cpu", status=None).stdout.strip()
    folder = cgroup_in(version_1 or "/sys/fs/cgroup")
    if run("sh", "-ec", quota_script(folder, 0.1), status=None).returncode != 0:
        pytest.skip("needs to make a cgroup with a quota")
    result = record(store, "--", *in_cgroup(folder), WAITS, "spin", threads, 240 // threads)
    ready = sum(json.loads(line)["ready"] for line in result.stdout.splitlines())
    reasons = reasons_in(store, "--under", "spinner")
    assert reasons["throttled"] + reasons["cpu"] == pytest.approx(ready, rel=PROMISED)
    # They share one CPU, and all of them wait while its queue is stopped.
    stopped = stopped_in((folder / "cpu.stat").read_text())
    assert reasons["throttled"] == pytest.approx(threads * stopped, rel=PROMISED)


@pytest.mark.parametrize("hook", ["bpf", "schedstat"])
def test_a_cgroup_has_its_own_waits_alone(store, spawn, cgroup_in, hook):
    mounts = [run("findmnt", "-nfo", "TARGET", *kind, status=None).stdout.strip()
              for kind in (["-t", "cgroup", "-O", "perf_event"], ["-t", "cgroup2"])]
    folder = cgroup_in(mounts[0] or mounts[1])
    folder.mkdir()
    inside = start_hung(spawn, 1, *in_cgroup(folder), *WITHOUT_BPF)
    start_hung(spawn, 5, *WITHOUT_BPF)
    result = record(store, "--cgroup", folder.name, "--", *in_cgroup(folder), WAITS, "short_sleeps",
                    hook=hook)
    inside.kill()
    measured = measured_in(result.stdout)["short_sleeps"]
    totals = totals_by("pid", report(store, "--by", "pid"))
    assert set(totals) == {inside.pid, measured["tid"]}
    assert_as_measured(reasons_in(store, "--under", "short_sleeps"), measured)
    assert set(totals_by("cgroup",
                         report(store, "--by", "cgroup", "--pid", inside.pid))) == {f"/{folder.name}"}


def test_a_whole_machines_idle_threads_are_folded(store, spawn):
    hung = start_hung(spawn, 50)
    record(store, "-a", "--", WAITS, "spin", 3, 200)
    text = pmcctl("report", "--dir", store).stdout
    assert re.search(r"Wait +Process\n.* cpu ", text) and re.search(r" cpu +waits\n", text)
    assert "[idle threads]" in text and "kworker" not in text and not re.search(r" lock +waits\n", text)
    assert re.search(r" lock +waits\n", pmcctl("report", "--dir", store, "--all-waits").stdout)
    (event,) = report(store, "--pid", hung.pid)["events"]
    assert event["per_second"] == pytest.approx(51e9, rel=0.02)
    assert reasons_in(store, "--process", "kthreadd")["other"] > 0


@pytest.mark.threads
def test_the_daemon_shows_a_hung_process(store, spawn, start_daemon):
    hung = start_hung(spawn, 2)
    start_daemon(store, "--start", "-e", "off-cpu,page-faults", "--window", "500ms", "--stacks", "unwind")
    wait_until_recording(store)
    wait_until(lambda: rates_in_windows(store, "--pid", hung.pid)[-2:] == [pytest.approx(3, rel=0.02)] * 2)
    assert reasons_in(store, "--pid", hung.pid, "--under", "deadlocked")["lock"] > 0
    assert set(totals_by("wait", report(store, "-e", "page-faults", "--by", "wait"))) == {"running"}


def test_under_the_cap_the_hook_rests_and_rates_stay_right(store, spawn, start_daemon):
    hung = start_hung(spawn, 2)
    spawn(WAITS, "ping-pong", 10**10)
    daemon = start_daemon(store, "--start", "-e", "off-cpu", "--window", "500ms", "--max-overhead", 0.2,
                          capped=True)
    wait_until(lambda: daemon.status()["overhead"]["interrupts_percent"] > 0)
    wait_until_recording(store)
    wait_until(lambda: report(store)["windows"] > 16)
    whole = report(store, "--pid", hung.pid)
    (event,) = whole["events"]
    assert 0 < event["active_seconds"] < 0.7 * 0.5 * whole["windows"]
    assert event["per_second"] == pytest.approx(3e9, rel=PROMISED)
    assert max(rates_in_windows(store, "--pid", hung.pid)) < 2 * 3


@pytest.mark.parametrize("words, cause", [(["trace", "-e", "off-cpu"], "only what happens on a CPU"),
                                          (["record", "-e", "off-cpu:u"], "runs in neither mode")])
def test_what_cannot_be_done_is_refused(tmp_path, words, cause):
    assert_one_line(pmcctl(*words, "--", "true", status=1, cwd=tmp_path), cause)
