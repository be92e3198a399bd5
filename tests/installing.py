# SPDX-License-Identifier: GPL-2.0-or-later
"""Installations go into an overlay of this machine's root, in a mount namespace of their own, where the
checkout cannot be seen."""

import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[1]

ENTER = """
mount -t tmpfs layers "$1/layers"
cd "$1/layers"
mkdir upper work root
mount -t overlay root -o lowerdir=/,upperdir=upper,workdir=work root
mkdir -p root/share "root$2"
mount --bind "$1/share" root/share
mount --rbind /dev root/dev
mount --rbind /sys root/sys
mount -t proc proc root/proc
mount -t tmpfs run root/run
mount --bind "$2" "root$2"
if [ -d "$4" ]; then mkdir -p "root$4" && mount --bind -o ro "$4" "root$4"; fi
exec chroot root env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin TOP="$2" DEBIAN_FRONTEND=noninteractive \
  sh -exc "cd /share; $3"
"""

HIDE_CHECKOUT = 'mount -t tmpfs nothing "$TOP"'

# One long run's loop could fall into step with the clock's samples. Each short one has a phase of its own.
MAIN_JOB = """
pmcd --events cpu-clock
trap 'pmcctl shutdown 2>/dev/null || true' EXIT
pmcctl start
for run in $(seq 300); do ./shares 2; done >/dev/null
pmcctl shutdown
setpriv --reuid=65534 --regid=65534 --groups=pmcd \
  pmcctl report --module shares --by function --format json >report.json
"""


def run(*words):
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def made_once(tmp_path_factory, target):
    """A copy of the folder that `make TARGET` fills, which is made once for all of pytest's workers."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    with open(shared / "make.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / target).exists():
            run("make", "-C", TOP, target)
            shutil.copytree(TOP / "build" / target, shared / target)
    return shared / target


def make_share(tmp_path):
    """The folder in which a script in the scratch root starts."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    (tmp_path / "layers").mkdir()
    (tmp_path / "share").mkdir(mode=0o755)
    shutil.copy(TOP / "build/tests/bin/shares", tmp_path / "share")
    return tmp_path / "share"


def in_scratch_root(share, script, visible=""):
    return run("unshare", "--mount", "sh", "-ec", ENTER, "-", share.parent, TOP, script, visible)


def assert_main_job_done(share):
    rows = json.loads((share / "report.json").read_text())["events"][0]["rows"]
    assert [row["function"] for row in rows[:2]] == ["sixty", "thirty"]
