# SPDX-License-Identifier: GPL-2.0-or-later
"""No runtime's map costs another runtime its names, or the daemon its windows or its memory."""

import os
import re
import shutil
import subprocess

import pytest
from product import WORKLOADS, report, wait_until


@pytest.fixture
def runtimes(tmp_path):
    """runtimes(name, count, functions, busy_ms, pause_ms[, name_length]) returns when all have run once."""
    started = []

    def start(name, *words):
        program = shutil.copy(WORKLOADS / "runtimes", tmp_path / name)
        process = subprocess.Popen([program, *map(str, words)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        started.append(process)
        assert process.stdout.readline() == b"ready\n"
        return process

    yield start
    for process in started:
        process.stdin.close()
        process.wait()


@pytest.fixture
def start_sampling(start_daemon, store):
    return lambda *flags: start_daemon(store, "--config", "/dev/null", "-e", "cpu-clock", "--stacks", "none",
                                       "--window", "500ms", "-p", os.getpid(), "--start", *flags)


def naming_of(store, process):
    """How many of its samples in generated code have their own process's names, and how many have none."""
    events = report(store, "--process", process, "--module", "[jit]", "--by", "pid,function")["events"]
    rows = [row for event in events for row in event["rows"]]
    unnamed = sum(row["samples"] for row in rows if row["function"] == "[jit]")
    named = [row for row in rows if row["function"] != "[jit]"]
    assert all(re.fullmatch(rf"f\d+_of_{row['pid']}\.*", row["function"]) for row in named)
    return sum(row["samples"] for row in named), unnamed


def wait_until_named(store, process, least):
    def is_named():
        named, unnamed = naming_of(store, process)
        return named >= least and unnamed == 0

    wait_until(is_named)


def wait_for_windows(daemon):
    wait_until(lambda: daemon.ask("report", "--format", "json", status=None).returncode == 0)


def test_a_newcomer_beside_idle_hogs(start_sampling, runtimes, store):
    daemon = start_sampling()
    runtimes("hog", 3, 100_000, 0, -1, 70)
    runtimes("newcomer", 1, 2000, 200, -1, 70)
    wait_for_windows(daemon)
    wait_until_named(store, "newcomer", 100)


def test_busy_hogs_and_a_newcomer_are_all_named(start_sampling, runtimes, store):
    daemon = start_sampling()
    runtimes("hog", 3, 60_000, 100, -1, 70)
    runtimes("newcomer", 1, 2000, 200, -1, 70)
    wait_for_windows(daemon)
    wait_until_named(store, "newcomer", 100)
    wait_until_named(store, "hog", 150)


@pytest.mark.parametrize("count", [1100, pytest.param(4000, marks=pytest.mark.thorough)])
def test_a_newcomer_beside_many_small_runtimes(start_sampling, runtimes, store, count):
    daemon = start_sampling()
    runtimes("small", count, 20, 0, -1)
    runtimes("newcomer", 1, 2000, 200, -1)
    wait_for_windows(daemon)
    wait_until_named(store, "newcomer", 100)
