# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds a small kernel with KASAN, lockdep and kmemleak from Debian's source."""

import shutil
from pathlib import Path

from . import host
from .debian import Archive
from .errors import LabError

PACKAGE = "linux-source-6.12"
CONFIG = Path(__file__).with_name("debug.config")
# A guest spends most of its time in these, and checking them with KASAN says nothing about the module.
CHECKERS = ["lockdep", "spinlock_debug", "kmemleak", "debugobjects", "unwind_orc", "stacktrace"]


def build(folder: Path) -> None:
    """Fills the folder as Kernel expects."""
    host.say("building the debug kernel, which takes about 14 CPU-minutes")
    Archive.stable().unpack([PACKAGE], folder)
    host.run("tar", "-xf", folder / f"usr/src/{PACKAGE}.tar.xz", cwd=folder)
    shutil.rmtree(folder / "usr")
    source = folder / PACKAGE
    _configure(source)
    unchecked = [f"KASAN_SANITIZE_{name}.o=n" for name in CHECKERS]
    host.run("make", "-j", host.JOBS, *unchecked, "bzImage", "modules", cwd=source)
    (folder / "headers").symlink_to(source)
    (folder / "modules").symlink_to(source)
    (folder / "vmlinux").symlink_to(source / "vmlinux")
    (folder / "vmlinuz").symlink_to(source / "arch/x86/boot/bzImage")


def _configure(source: Path) -> None:
    host.run("make", "tinyconfig", cwd=source)
    host.run("scripts/kconfig/merge_config.sh", ".config", CONFIG, cwd=source)
    wanted = {line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    missing = wanted - set((source / ".config").read_text().splitlines())
    if missing:
        raise LabError(f"the kernel's configuration lacks {', '.join(sorted(missing))}")
