# SPDX-License-Identifier: GPL-2.0-or-later
"""One user runs programs from a filesystem that answers nobody else. Other users are still named."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from naming import build
from product import pmcctl, run, samples_by, wait_until

USER = 41000


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


@pytest.mark.parametrize("requests", ["flush", "read flush", "open", "getattr"])
def test_other_users_are_named(start_daemon, spawn, open_folder, requests):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs FUSE")
    store, folder, log = (open_folder / name for name in ("store", "mounted", "log"))
    folder.mkdir()
    with log.open("w") as lines:
        server = spawn("unshare", "--mount", sys.executable, Path(__file__).parent / "hanging_filesystem.py",
                       folder, build(open_folder / "program"), USER, *requests.split(), stdout=lines)
    wait_until(log.read_text)
    daemon = start_daemon(store, "--start", "--pid", os.getpid(), "-e", "cpu-clock", "--window", "200ms")
    for number in range(6):
        spawn("nsenter", f"--mount=/proc/{server.pid}/ns/mnt", *as_user(USER), folder / f"hung{number}", 200,
              stdout=subprocess.DEVNULL)
    wait_until(lambda: requests.split()[0] in log.read_text())

    # Each needs a new worker, and the second comes after the hung ones have been given up.
    for other in (1, 2):
        run(*as_user(USER + other), build(open_folder / f"quick{other}", hot=f"b{other}"), 200)
        pmcctl("mark", "--dir", store, "ran")
        wait_until(lambda: f"b{other}" in samples_by(store, "function", "--module", f"quick{other}"))
    assert daemon.status()["symbolizer"]["problem"] is None
    daemon.ask("stop")
