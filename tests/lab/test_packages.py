# SPDX-License-Identifier: GPL-2.0-or-later
"""`make deb` and `make install`. Installations go into an overlay of this machine's root, in a mount
namespace of their own, where the checkout cannot be seen."""

import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from pmclab import kernels

TOP = Path(__file__).resolve().parents[2]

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


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The folder of the two packages, which are made once for all of pytest's workers."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    with open(shared / "debs.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "debs").exists():
            run("make", "-C", TOP, "deb")
            shutil.copytree(TOP / "build/deb", shared / "debs")
    return shared / "debs"


@pytest.fixture
def share(tmp_path):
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


def test_lintian_finds_no_error(debs):
    packages = sorted(debs.glob("*.deb"))
    assert [package.name.split("_")[0] for package in packages] == ["pmcsample-dkms", "pmcsample"]
    run("lintian", "--no-cfg", "--fail-on", "error", *packages)


def test_no_file_is_one_of_performance_co_pilot(debs):
    paths = run("dpkg-deb", "--contents", next(debs.glob("pmcsample_*.deb")))
    assert "./lib/systemd/system/pmcsample.service" in paths and "man8/pmcd.8" in paths
    for theirs in ("pmcd.service", "man1/pmcd.1", "init.d/pmcd", "default/pmcd", "/pcp"):
        assert theirs not in paths


def test_the_package_works_and_asks_before_it_purges_history(debs, share):
    shutil.copy(next(debs.glob("pmcsample_*.deb")), share / "programs.deb")
    said = in_scratch_root(share, f"""
        {HIDE_CHECKOUT}
        dpkg --no-triggers -i programs.deb
        test -e /etc/systemd/system/multi-user.target.wants/pmcsample.service
        systemd-analyze verify --man=no pmcsample.service
        systemd-analyze security --offline=yes --threshold=50 pmcsample.service
        {MAIN_JOB}
        dpkg --no-triggers --purge pmcsample
        test -e /var/lib/pmcd/store.db
        test ! -e /etc/pmcd.toml
        dpkg --no-triggers -i programs.deb
        echo yes | DEBIAN_FRONTEND=teletype dpkg --no-triggers --purge pmcsample
        test ! -e /var/lib/pmcd""")
    assert said.count("Delete the history of profiles?") == 1
    assert_main_job_done(share)


def test_make_install_works_without_the_checkout(debs, share):
    in_scratch_root(share, f"""
        echo 'keep = "1d"' >/etc/pmcd.toml
        make -C "$TOP" -o programs install KDIR=/none
        {HIDE_CHECKOUT}
        grep 1d /etc/pmcd.toml
        grep ExecStart=/usr/local/bin/pmcd /usr/local/lib/systemd/system/pmcsample.service
        test -s /usr/local/share/man/man1/pmcctl.1
        test -s /usr/local/include/pmcsample/marker.h
        {MAIN_JOB}""")
    assert_main_job_done(share)


@pytest.mark.thorough
def test_dkms_builds_a_module_that_samples(debs, share, lab, kernel):
    shutil.copy(next(debs.glob("pmcsample-dkms_*.deb")), share / "module.deb")
    guest = lab.boot(kernel=kernel, with_module=False)
    release = guest.run("uname -r").stdout.strip()
    headers = kernels.get(kernel).headers
    in_scratch_root(share, f"""
        {HIDE_CHECKOUT}
        mount -t tmpfs modules "$(mkdir -p /lib/modules; echo /lib/modules)"
        mkdir /lib/modules/{release}
        ln -s {headers} /lib/modules/{release}/build
        dpkg --no-triggers -i module.deb
        cp /lib/modules/{release}/updates/dkms/pmcsample.ko .""", visible=kernels.get(kernel).folder)
    guest.put(share / "pmcsample.ko", "/root/pmcsample.ko")
    guest.run("insmod pmcsample.ko; pmcd -e cycles --start; sleep 0.3; pmcctl stop")
    status = guest.run("pmcctl status --format json").json()
    assert (status["backend"], status["samples"] > 0) == ("kernel", True)
