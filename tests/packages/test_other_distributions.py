# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts, on a machine that is made to look like another distribution."""

import pytest
from installing import in_scratch_root

DISGUISE = """
rm /etc/os-release; echo ID={} >/etc/os-release
printf '#!/bin/sh\\ntouch /share/apt-was-run\\n' >/usr/bin/apt-get
"""
REMOVE = "rm /usr/include/seccomp.h /usr/bin/ninja /usr/lib/*/pkgconfig/libseccomp.pc"


@pytest.mark.parametrize("name", ["fedora", "ubuntu"])
@pytest.mark.parametrize("script", ["demo", "test"])
def test_they_name_what_is_missing_and_stop(share, name, script):
    said = in_scratch_root(share, f'{DISGUISE.format(name)}{REMOVE}\n! "$TOP/scripts/{script}" 2>&1')
    first, *missing = said.splitlines()
    assert f"this is {name}, not Debian" in first
    assert [line.split()[0] for line in missing] == ["<seccomp.h>", "ninja"]
    assert not (share / "apt-was-run").exists()


def test_they_go_on_when_nothing_is_missing(share):
    assert in_scratch_root(share, DISGUISE.format("fedora") + '"$TOP/scripts/install-packages" build') == ""


def test_the_build_names_every_missing_library(share):
    said = in_scratch_root(share, """
        rm /usr/include/perfmon/pfmlib.h /usr/lib/*/pkgconfig/libseccomp.pc
        ! make -C "$TOP" BUILD=/tmp/build programs >log 2>&1; cat log""")
    assert "are missing: pfm, libseccomp." in " ".join(said.split())
