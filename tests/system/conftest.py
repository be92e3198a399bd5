# SPDX-License-Identifier: GPL-2.0-or-later
"""System tests run the real programs on this machine, on the perf source."""

import ctypes
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from page_fixtures import browser, choose_looks, export, serve, show, started_browsers  # noqa: F401
from product import PMCCTL, SYMBOLIZER, WORKLOADS, Daemon

# A run in a script's background has SIGINT ignored, which every command under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    choose_looks(metafunc)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def start_daemon(root, request):
    """start_daemon(store, *flags) gives a Daemon, which is killed when the test ends."""
    if "open_folder" in request.fixturenames:
        request.getfixturevalue("open_folder")  # So that it is deleted after the daemons have ended.
    daemons = []

    def start(*words, **options):
        daemons.append(Daemon(*words, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.end()


@pytest.fixture
def spawn():
    """spawn(*words) gives a Popen, which is killed when the test ends."""
    processes = []

    def start(*words, **options):
        processes.append(subprocess.Popen([str(word) for word in words], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def open_folder():
    """A folder that any user can write, with copies of pmcctl, its symbolizer and the `shares` workload."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for program in (PMCCTL, SYMBOLIZER, WORKLOADS / "shares"):
            shutil.copy(program, name)
        yield Path(name)


@pytest.fixture
def private_network(root):
    """Only loopback, for a server that cannot be told to listen nowhere else."""
    new_network, set_interface_flags, up = 0x40000000, 0x8914, 1
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual:
        assert libc.unshare(new_network) == 0
        with socket.socket() as handle:
            fcntl.ioctl(handle, set_interface_flags, struct.pack("16sh22x", b"lo", up))
        yield
        assert libc.setns(usual.fileno(), new_network) == 0
