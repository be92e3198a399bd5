# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl record, on the perf source."""

import os
import signal
import subprocess
from pathlib import Path

import bounds
import pytest
from product import (NOBODY, PMCCTL, WORKLOADS, assert_one_line, pmcctl, report, run, samples_by,
                     wait_until, wait_until_recording)

SHARES = WORKLOADS / "shares"
FOREVER = 10**9


def record(store, *words, **options):
    return pmcctl("record", "-o", store, "-e", "cpu-clock", "--stacks", "none", *words, **options)


def test_shares_and_cpu_time_are_right(store):
    used = int(record(store, "-F", "4000", "--", SHARES, 1000).stdout)
    event = report(store, "--by", "function")["events"][0]
    assert (event["name"], event["unit"], event["lost"]) == ("cpu-clock", "ns", 0)
    assert event["total"] == bounds.cpu_time(used, 4000)
    shares = {row["function"]: row["share"] for row in event["rows"]}
    # The kernel's interrupts and switches have a share too, which grows with the machine's load.
    own = shares["sixty"] + shares["thirty"] + shares["ten"]
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert shares[name] / own == bounds.share(share, own * event["samples"])
    assert sum(shares.values()) == pytest.approx(1)
    assert sum(row["samples"] for row in event["rows"]) == event["samples"]


def test_attaches_to_every_thread_of_a_running_process(store, spawn):
    process = spawn(SHARES, FOREVER, 3)
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: len(os.listdir(tasks)) == 3)
    record(store, "-p", process.pid, "--duration", "1s")
    assert process.poll() is None
    assert len(report(store, "--by", "thread")["events"][0]["rows"]) == 3
    functions = samples_by(store, "function")
    assert max(functions, key=functions.get) == "sixty"


def test_attaching_ends_with_the_process(store, spawn):
    process = spawn("sh", "-c", f"read go; {SHARES} 100", stdin=subprocess.PIPE)
    recorder = spawn(PMCCTL, "record", "-o", store, "-e", "cpu-clock", "--window", "100ms", "-p", process.pid)
    wait_until_recording(store)
    process.communicate(b"\n")
    assert recorder.wait(timeout=120) == 0
    assert samples_by(store, "module")["shares"] > 10


def test_processes_that_live_two_milliseconds_are_named(store):
    record(store, "-F", "10000", "--", "sh", "-c", f"for i in $(seq 200); do {SHARES} 1; done")
    modules = samples_by(store, "module")
    assert modules["shares"] > 200
    assert modules.get("[unknown]", 0) <= sum(modules.values()) / 100


def test_whole_machine_includes_processes_that_were_already_running(store, spawn, root):
    process = spawn(SHARES, FOREVER)
    record(store, "-a", "--duration", "1s")
    functions = samples_by(store, "function", "--pid", process.pid)
    assert max(functions, key=functions.get) == "sixty"


def test_cpu_filter(store, root):
    cpu = max(os.sched_getaffinity(0))
    record(store, "-a", "-C", cpu, "--", "taskset", "-c", cpu, SHARES, 50)
    assert list(samples_by(store, "cpu")) == [cpu]


def test_software_events_are_counted_exactly(store):
    pmcctl("record", "-o", store, "-e", "page-faults", "-c", 1, "--stacks", "none", "--",
           WORKLOADS / "regions", 1, 2000, 1)
    # The program's own code, data and stack take a few pages too.
    assert 3 * 2000 <= report(store, "--module", "regions")["events"][0]["total"] <= 3 * 2000 + 10


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_exits_with_the_commands_status(store, script, status):
    record(store, "--", "sh", "-c", script, status=status)


def test_the_commands_words_are_its_own(store):
    words = ["-e", "[a,b]", "--", "", "--help", "report"]
    assert record(store, "--", "printf", "%s\\n", *words).stdout.splitlines() == words


def test_ctrl_c_leaves_the_profile(store, spawn):
    recorder = spawn(PMCCTL, "record", "-o", store, "-e", "cpu-clock", "--", "sh", "-c",
                     f"{SHARES} 100; exec sleep 1000", stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE, text=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGINT)
    messages = recorder.communicate(timeout=120)[1]
    assert recorder.returncode == 128 + signal.SIGINT
    samples = report(store)["events"][0]["samples"]
    assert samples > 10 and f"{samples} samples, 0 lost" in messages


def test_duration_ends_the_command(store):
    record(store, "--duration", "300ms", "--", SHARES, FOREVER)
    assert samples_by(store, "module")["shares"] > 0


def test_a_stalled_recorder_counts_what_it_loses(store):
    script = f"kill -STOP $PPID; {SHARES} 1500; kill -CONT $PPID"
    used = int(record(store, "-c", 50000, "--", "sh", "-c", script).stdout)
    event = report(store)["events"][0]
    assert event["lost"] > 0
    # The losses are the most that can have been the command's, which doubles the usual allowance.
    assert (event["samples"] + event["lost"]) * 50000 == pytest.approx(used, rel=2 * bounds.CLOCKS_DIFFER)


def test_an_ordinary_user_records_their_own_command(open_folder, root):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    result = run("./pmcctl", "record", "-o", "mine", "--", "./shares", 200, cwd=open_folder,
                 user=NOBODY, status=None)
    if paranoid > 2:
        assert_one_line(result, "perf_event_paranoid=2")
    else:
        assert result.returncode == 0, result.stderr
        assert samples_by(open_folder / "mine", "function")["sixty"] > 0


@pytest.mark.parametrize("words, status, parts", [
    (["-e", "cylces", "--", "true"], 2, ["cylces", "cycles"]),
    (["--evnets", "cycles", "--", "true"], 2, ["--events"]),
    (["-F", "0", "--", "true"], 2, ["--frequency", "from 1 to"]),
    (["--duration", "soon", "-a"], 2, ["--duration", "soon"]),
    (["-C", "3-1", "--", "true"], 2, ["--cpus"]),
    (["--source", "perf", "--backend", "msr", "-a"], 2, ["--backend"]),
    ([], 2, ["nothing to sample"]),
    (["-p", "4194305"], 1, ["4194305"]),
    (["-C", "8000", "--", "true"], 1, ["no CPU 8000"]),
    (["--cgroup", "no/such", "-a"], 1, ["no/such"]),
    (["-e", "cpu-clock", "--", "/no/such/program"], 127, ["/no/such/program"]),
])
def test_bad_input_gets_one_line(store, words, status, parts):
    assert_one_line(pmcctl("record", "-o", store, *words, status=status), *parts)
