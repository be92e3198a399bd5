# SPDX-License-Identifier: GPL-2.0-or-later
"""The module's source as the package and the tarball have it, and kernels that are too old for it."""

import shutil
import subprocess

import pytest
from installing import HIDE_CHECKOUT, TOP, in_scratch_root, made_once, make_share
from pmclab import kernels

INSTALLING = {
    "deb": "dpkg --no-triggers -i pmcsample-dkms_*.deb",
    # Debian 12's DKMS ends with 11 if a module has excluded the kernel.
    "dist": "tar -xf pmcsample-*.tar.gz; dkms add pmcsample-*/src/pmcsample-*; "
            "dkms autoinstall -k $release || test $? = 11",
}


def install_module(tmp_path_factory, share, target, kernel, afterwards):
    shutil.copytree(made_once(tmp_path_factory, target), share, dirs_exist_ok=True)
    chosen = kernels.get(kernel)
    return in_scratch_root(share, f"""
        {HIDE_CHECKOUT}
        release={(chosen.folder / "modules").resolve().name}
        mount -t tmpfs modules "$(mkdir -p /lib/modules; echo /lib/modules)"
        mkdir /lib/modules/$release
        ln -s {chosen.headers} /lib/modules/$release/build
        {{ {INSTALLING[target]}; }} 2>&1
        {afterwards}""", visible=chosen.folder)


@pytest.mark.thorough
@pytest.mark.parametrize("target", INSTALLING)
def test_dkms_builds_a_module_that_samples(tmp_path_factory, tmp_path, lab, kernel, target):
    share = make_share(tmp_path)
    install_module(tmp_path_factory, share, target, kernel, "cp /lib/modules/*/updates/dkms/pmcsample.ko .")
    guest = lab.boot(kernel=kernel, with_module=False)
    guest.put(share / "pmcsample.ko", "/root/pmcsample.ko")
    guest.run("insmod pmcsample.ko; pmcd -e cycles --start; sleep 0.3; pmcctl stop")
    status = guest.run("pmcctl status --format json").json()
    assert (status["backend"], status["samples"] > 0) == ("kernel", True)


@pytest.mark.thorough
@pytest.mark.parametrize("target", INSTALLING)
def test_dkms_skips_an_old_kernel_and_says_why(tmp_path_factory, tmp_path, target):
    said = install_module(tmp_path_factory, make_share(tmp_path), target, kernels.OLD,
                          "test ! -e /lib/modules/$release/updates")
    assert "needs Linux 6.1 or later, so 5.10." in said


@pytest.mark.parametrize("way", ["make module", "kbuild"])
@pytest.mark.every_case
def test_the_build_for_an_old_kernel_stops_with_one_line(tmp_path, way):
    headers = kernels.get(kernels.OLD).headers
    shutil.copytree(TOP / "kmod", tmp_path / "kmod")
    words = (["-C", TOP, "module", f"KDIR={headers}"] if way == "make module"
             else ["-C", headers, f"M={tmp_path}/kmod", "modules"])
    result = subprocess.run(["make", "--silent", *words, "CC=gcc"], capture_output=True, text=True)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("make")]
    assert result.returncode != 0 and len(lines) == 1, result.stderr
    assert "needs Linux 6.1 or later, and this is 5.10." in lines[0]


def test_make_leaves_the_module_out_for_an_old_kernel():
    words = ["make", "-C", TOP, "--silent", "-o", "programs", f"KDIR={kernels.get(kernels.OLD).headers}"]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "needs Linux 6.1" in said and "pmcd works without it" in said
