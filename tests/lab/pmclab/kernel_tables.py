# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetches what the newest kernel in Debian's backports knows of CPUs and their events."""

import shutil
from pathlib import Path

from . import backports_kernel, cache, debian, host
from .debian import Archive

MEMBERS = [
    "tools/perf/pmu-events/arch/x86",
    "tools/perf/pmu-events/arch/arm64",
    "arch/x86/events/amd/core.c",
    "arch/x86/kernel/cpu/amd.c",
    "arch/arm64/include/asm/cputype.h",
    "include/linux/perf/arm_pmuv3.h",
]


def fetch() -> Path:
    """A folder with those members of the kernel's source. Its name is the package's."""
    mirror = debian.mirror()
    backports = Archive("backports", [f"deb {mirror} {backports_kernel.RELEASE}-backports main"])
    [package] = backports.dependencies("linux-source", "linux-source-")

    def unpack(folder: Path) -> None:
        backports.unpack([package], folder)
        host.run("tar", "-xf", f"usr/src/{package}.tar.xz", *(f"{package}/{path}" for path in MEMBERS),
                 cwd=folder)
        shutil.rmtree(folder / "usr")

    return cache.entry("tables", cache.digest(package, MEMBERS), unpack, keep=2) / package
