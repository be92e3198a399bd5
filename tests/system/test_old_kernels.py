# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf source, with all that Linux has gained since 4.18 hidden from the programs."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import bounds
import pytest
from product import (NOBODY, PMCCTL, WORKLOADS, pmcctl, report, run, samples_by, wait_until,
                     wait_until_recording)

SHARES = WORKLOADS / "shares"
HIDDEN = ["PERF_FORMAT_LOST", "PERF_SAMPLE_CGROUP", "PERF_RECORD_CGROUP", "PERF_RECORD_KSYMBOL",
          "PERF_SAMPLE_WEIGHT_STRUCT", "pidfd_open", "openat2"]


@pytest.fixture(autouse=True)
def linux_4_18(monkeypatch, open_folder):
    monkeypatch.setenv("LD_PRELOAD", shutil.copy(WORKLOADS / "linux_4_18.so", open_folder))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_the_daemon_names_code_and_what_the_kernel_lacks(store, start_daemon):
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    status = daemon.status()
    assert [feature["name"] for feature in status["kernel_lacks"]] == HIDDEN
    assert status["symbolizer"]["sandbox"] == "whole"
    assert daemon.ask("status").stdout.count("\nkernel    lacks ") == len(HIDDEN)
    run(SHARES, 300)
    daemon.ask("shutdown")
    assert daemon.ended()
    functions = samples_by(store, "function", "--module", "shares")
    assert max(functions, key=functions.get) == "sixty"


def test_a_command_has_its_stacks_and_its_status(store):
    script = f"{SHARES} 300; exit 3"
    used = int(pmcctl("record", "-e", "cpu-clock", "-o", store, "--", "sh", "-c", script, status=3).stdout)
    [event] = report(store, "--by", "function", "--process", "shares")["events"]
    assert event["total"] == bounds.cpu_time(used, 997)
    folded = pmcctl("export", "--dir", store, "--format", "folded", "--function", "sixty").stdout
    assert folded and all(";main;" in line for line in folded.splitlines())


@pytest.mark.parametrize("reaped", [False, True])
def test_attaching_ends_with_the_process(store, spawn, reaped):
    process = spawn("sh", "-c", f"read go; {SHARES} 100", stdin=subprocess.PIPE)
    recorder = spawn(PMCCTL, "record", "-o", store, "-e", "cpu-clock", "--window", "100ms", "-p", process.pid)
    wait_until_recording(store)
    process.stdin.close()
    if reaped:
        process.wait()
    assert recorder.wait(timeout=120) == 0
    assert samples_by(store, "module")["shares"] > 10


def test_samples_that_are_lost_at_the_very_end_are_counted(open_folder, root, spawn):
    """The kernel tells of a loss only with the next record, and the command makes none."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid of 2 or less")
    recorder = spawn("./pmcctl", "record", "-e", "cpu-clock", "-o", "p", "--", "sh", "-c",
                     "echo $$; kill -STOP $PPID; exec ./shares 1500", cwd=open_folder, user=NOBODY,
                     stdout=subprocess.PIPE, text=True)
    command, used = int(recorder.stdout.readline()), int(recorder.stdout.readline())
    wait_until(lambda: state_of(command) == "Z")
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(timeout=120) == 0
    [event] = report(open_folder / "p")["events"]
    assert event["lost"] > event["samples"]
    assert (event["lost"] + event["samples"]) * 1e9 / 997 == bounds.cpu_time(used, 997)


def test_a_detached_daemon_keeps_none_of_its_callers_descriptors(store, root):
    reading, writing = os.pipe()
    try:
        run(PMCCTL.parent / "pmcd", "--dir", store, "-e", "cpu-clock", pass_fds=[writing])
        os.close(writing)
        os.set_blocking(reading, False)
        assert os.read(reading, 1) == b""
        assert json.loads(pmcctl("status", "--dir", store, "--format", "json").stdout)["state"] == "idle"
    finally:
        os.close(reading)
        pmcctl("shutdown", "--dir", store, status=None)
