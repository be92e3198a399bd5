# SPDX-License-Identifier: GPL-2.0-or-later
"""No runtime's map costs another runtime its names, or the daemon its windows or its memory."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from naming import build, unnamed_reason
from product import PMCCTL, SYMBOLIZER, WORKLOADS, report, run, samples_by, wait_until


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
    flags = ["--config", "/dev/null", "-e", "cpu-clock", "--stacks", "none", "--start"]
    return lambda window="500ms", pid=os.getpid(): start_daemon(store, *flags, "--window", window, "-p", pid)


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
    for number in range(8):
        runtimes(f"hog{number}", 1, 100_000, 0, -1, 70)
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


def children_of(pid):
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n".encode() in status.read_bytes():
                children.append(int(status.parent.name))
    return children


def map_of(runtimes_process):
    (child,) = children_of(runtimes_process.pid)
    return Path(f"/tmp/perf-{child}.map")


def make_sparse(file):
    for offset in range(4 << 20, 128 << 20, 4 << 20):
        os.pwrite(file, b"\n", offset)


def append(file):
    os.pwrite(file, b"1 1 more\n" * 2000, os.fstat(file).st_size)


def rewrite(file):
    os.ftruncate(file, 0)
    os.pwrite(file, b"1 1 %d\n" % int.from_bytes(os.urandom(2), "little") * 50_000, 0)


@pytest.mark.parametrize("change", [make_sparse, append, rewrite])
def test_a_newcomer_beside_a_map_that_has_no_end(start_sampling, runtimes, store, change):
    daemon = start_sampling()
    enough = threading.Event()

    def keep_changing():
        while not enough.wait(0.02):
            change(file.fileno())

    with map_of(runtimes("hog", 1, 10, 5, 50)).open("r+b") as file:
        change(file.fileno())
        changing = threading.Thread(target=keep_changing)
        changing.start()
        try:
            runtimes("newcomer", 1, 2000, 200, -1)
            wait_for_windows(daemon)
            wait_until_named(store, "newcomer", 100)
            daemon.ask("stop")
        finally:
            enough.set()
            changing.join()


def test_the_death_of_the_symbolizer_costs_no_names(start_sampling, runtimes, store):
    daemon = start_sampling()
    path = map_of(runtimes("first", 1, 100, 20, 50))
    wait_for_windows(daemon)
    wait_until_named(store, "first", 20)
    path.write_bytes(b"")  # Now only the daemon has these names.
    for worker in children_of(daemon.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
    runtimes("second", 1, 100, 100, -1)
    wait_until_named(store, "second", 50)
    wait_until_named(store, "first", naming_of(store, "first")[0] + 20)


# It greets as the real symbolizer does, and then dies at its first request, of which it keeps the name.
DOOMED_SYMBOLIZER = """#!/usr/bin/python3 -S
import os, socket
ours, theirs = socket.socketpair()
os.posix_spawn("{real}", ["{real}"], {{}}, file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 3)])
def receive(channel):
    head = channel.recv(8, socket.MSG_WAITALL)
    return head + channel.recv(int.from_bytes(head[4:], "little"), socket.MSG_WAITALL)
client = socket.socket(fileno=3)
client.sendall(receive(ours))
request = receive(client)
with open("{log}", "a") as log:
    print("map" if b"parse-jit" in request else "other", file=log)
os._exit(1)
"""


def test_a_map_that_killed_the_symbolizer_is_not_read_again(tmp_path, store):
    pmcctl = shutil.copy(PMCCTL, tmp_path)
    doomed = tmp_path / SYMBOLIZER.name
    doomed.write_text(DOOMED_SYMBOLIZER.format(real=SYMBOLIZER, log=tmp_path / "log"))
    doomed.chmod(0o755)
    runtime = build(tmp_path / "runtime", source="runtime.c")
    run(pmcctl, "record", "-e", "cpu-clock", "--stacks", "none", "--window", "100ms", "-o", store,
        "--", runtime, "delete", "first", "second")
    assert (tmp_path / "log").read_text().split().count("map") == 1
    assert "the symbolizer crashed" in unnamed_reason(store, "[jit]")


def test_a_name_that_would_take_for_ever_to_demangle(start_sampling, runtimes, store, tmp_path, spawn):
    name = "_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE"  # It binds 62 ** 10 lifetimes.
    daemon = start_sampling()
    process = spawn(build(tmp_path / "runtime", source="runtime.c"), "delete", name)
    process.wait()
    runtimes("newcomer", 1, 2000, 200, -1)
    wait_for_windows(daemon)
    wait_until_named(store, "newcomer", 100)
    wait_until(lambda: name in samples_by(store, "function", "--process", "runtime"))


def has_open(pid, path):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if link.samefile(path):
                return True
    return False


def test_names_reach_windows_from_before_a_restart(start_sampling, runtimes, store):
    survivor = runtimes("survivor", 1, 100, 20, 50)
    path, (pid,) = map_of(survivor), children_of(survivor.pid)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:50]))
    daemon = start_sampling(window="1h", pid=pid)
    wait_until(lambda: has_open(daemon.pid, path))
    wait_until(lambda: daemon.ask("mark", "cut") and min(naming_of(store, "survivor")) >= 10)
    daemon.end()
    with path.open("ab") as file:
        file.writelines(lines[50:])
    start_sampling(pid=pid)
    wait_until_named(store, "survivor", 20)
