# SPDX-License-Identifier: GPL-2.0-or-later
"""No reader, caller or closed stream keeps a program from answering or from ending."""

import array
import contextlib
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys

import pytest
from product import NOBODY, PATIENCE, PMCCTL, PMCD, WORKLOADS, pmcctl, report, run, wait_until

CLOCK = ["-e", "cpu-clock"]
BUSY = [WORKLOADS / "shares", 10**9]


@pytest.fixture
def full_pipe():
    """The writing end of a pipe that has no room, and is never read."""
    reading, writing = os.pipe()
    os.write(writing, b"x" * fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096))
    yield writing
    os.close(reading)
    os.close(writing)


def wait_until_it_writes_to_a_full_pipe(pid):
    def is_waiting():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return any("pipe_write" in open(f"/proc/{pid}/task/{task}/wchan").read()
                       for task in os.listdir(f"/proc/{pid}/task"))

    wait_until(is_waiting)


@pytest.mark.parametrize("number, words", [
    (signal.SIGINT, ["record", "--raw", "-", *CLOCK, "-p", os.getpid()]),
    (signal.SIGTERM, ["record", "--raw", "-", *CLOCK, "--", *BUSY]),
    (signal.SIGTERM, ["trace", *CLOCK, "--", *BUSY]),
    (signal.SIGINT, ["stat", *CLOCK, "-I", "50ms", "--", *BUSY]),
    (signal.SIGTERM, ["stat", *CLOCK, "--", "true"]),
], ids=["record", "command", "trace", "intervals", "ended"])
def test_a_signal_ends_it_though_no_stream_has_room(spawn, full_pipe, number, words):
    program = spawn(PMCCTL, *words, stdout=full_pipe, stderr=full_pipe)
    wait_until_it_writes_to_a_full_pipe(program.pid)
    program.send_signal(number)
    assert program.wait(PATIENCE) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_store_is_whole_when_the_stream_is_cut(spawn, store, number):
    recorder = spawn(PMCCTL, "record", "-o", store, "--raw", "-", "--window", "200ms", *CLOCK, "--", *BUSY,
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until_it_writes_to_a_full_pipe(recorder.pid)
    recorder.send_signal(number)
    assert recorder.wait(PATIENCE) == 1
    messages = recorder.stderr.read()
    assert "has stalled, so the output is cut short" in messages
    assert f"pmcctl: {report(store)['events'][0]['samples']} samples" in messages


def test_a_reader_that_is_only_late_gets_everything(spawn):
    """Also where somebody who shares the pipe has made it non-blocking."""
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(reading, True)
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    recorder = spawn(PMCCTL, "record", "--raw", "-", *CLOCK, "--", WORKLOADS / "shares", 400, stdout=writing)
    os.close(writing)
    with open(reading) as stream:
        lines = stream.readlines()
    assert recorder.wait(PATIENCE) == 0
    assert len(lines) > 100 and json.loads(lines[-1]) == {"type": "end"}


def test_the_daemon_stores_though_nobody_reads_its_log(root, spawn, store, full_pipe):
    daemon = spawn(PMCD, "--foreground", "--start", "--dir", store, "--window", "100ms", *CLOCK,
                   stderr=full_pipe)
    wait_until(lambda: pmcctl("report", "--dir", store, status=None).returncode == 0)
    daemon.terminate()
    assert daemon.wait(PATIENCE) == 0


@pytest.mark.parametrize("streams", ["<&- >&- 2>&-", "<&-", ">&- 2>&-", "3>&1"])
def test_the_daemon_lets_its_caller_go(root, store, streams):
    try:
        run("sh", "-c", f'"$0" "$@" {streams}', PMCD, "--dir", store, "--start", *CLOCK)
        assert json.loads(pmcctl("status", "--dir", store, "--format", "json").stdout)["state"] == "sampling"
    finally:
        pmcctl("shutdown", "--dir", store)


def test_a_failed_start_has_its_status_whatever_the_caller_ignores(root, store):
    run("env", "--ignore-signal=CHLD", PMCD, "--dir", "/proc/store", *CLOCK, status=1)


FLOOD = """
import collections, socket, sys
calls = collections.deque(maxlen=500)
for count in range(10**9):
    calls.append(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK))
    if calls[-1].connect_ex(sys.argv[1]) == 0 and count % 2:
        try:
            calls[-1].send(b"status")
        except OSError:
            pass
    if count == 1000:
        print("flooding", flush=True)
"""


def as_user(user):
    return {"user": user, "group": user, "extra_groups": []}


def test_root_and_bystanders_get_through_a_flood(open_folder, start_daemon, spawn):
    daemon = start_daemon(open_folder / "store", *CLOCK)
    public = str(daemon.store / "pmcd.sock")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as slow:
        slow.connect(public)
        flood = spawn(sys.executable, "-c", FLOOD, public, stdout=subprocess.PIPE, **as_user(NOBODY))
        assert flood.stdout.readline()
        assert "idle" in run("./pmcctl", "status", "--dir", "store", cwd=open_folder, **as_user(54321)).stdout
        slow.send(b"status")
        assert slow.recv(3) == b"ok\n"

    # While the daemon is stopped, the flood fills the kernel's queue for certain.
    daemon.send(signal.SIGSTOP)

    def is_full():
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as call:
            return call.connect_ex(public) != 0

    wait_until(is_full)
    start = spawn(PMCCTL, "start", "--dir", daemon.store)
    wait_until(lambda: start.poll() is not None or "poll" in open(f"/proc/{start.pid}/wchan").read())
    daemon.send(signal.SIGCONT)
    assert start.wait(PATIENCE) == 0
    daemon.ask("shutdown")


def lingering_socket(server):
    """A connection whose last close waits for an hour, since the other end reads nothing."""
    connection = socket.create_connection(server.getsockname())
    connection.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            connection.send(bytes(1 << 20))
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return connection


@pytest.mark.parametrize("name, kind", [("pmcd.sock", socket.SOCK_SEQPACKET),
                                        ("markers.sock", socket.SOCK_DGRAM)])
def test_descriptors_in_messages_hold_nobody_up(open_folder, start_daemon, name, kind):
    daemon = start_daemon(open_folder / "store", *CLOCK)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX, kind) as call:
        daemon.send(signal.SIGSTOP)  # So that the daemon is the last to hold them.
        call.connect(str(daemon.store / name))
        for _ in range(2):  # One is read, and on the control socket the other is closed unread.
            with lingering_socket(server) as connection:
                rights = array.array("i", [connection.fileno()])
                try:
                    call.sendmsg([b"status"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
                except PermissionError:  # From Linux 6.16 on, the markers' socket refuses descriptors.
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
        daemon.send(signal.SIGCONT)
        assert daemon.status()["state"] == "idle"
        daemon.ask("shutdown")
