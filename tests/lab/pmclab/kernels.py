# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernels that the lab offers."""

import shutil
from pathlib import Path

from . import backports_kernel, cache, debian, debug_kernel, host, packaged_kernel
from .debian import Archive
from .errors import LabError
from .kernel import Kernel
from .toolchain import X86, Toolchain

STABLE_FLAVOURS = {"6.1": "amd64", "6.12": "6.12-amd64"}
OLD = "5.10"
NAMES = [OLD, *STABLE_FLAVOURS, "debug", "backports"]


def get(name: str, toolchain: Toolchain = X86) -> Kernel:
    if name not in NAMES:
        raise LabError(f"there is no kernel {name}: choose from {', '.join(NAMES)}")
    if toolchain != X86:
        return _foreign(name, toolchain)
    if name == "debug":
        key = f"debug-{cache.digest(debug_kernel.CONFIG)}"
        return Kernel(cache.entry("kernels", key, debug_kernel.build), debug=True)
    if name == "backports":
        folder = cache.entry("kernels", name, backports_kernel.fetch)
        return Kernel(folder, backports_kernel.tool_prefix(folder))
    if name == OLD:
        return Kernel(cache.entry("kernels", name, _fetch_old), runs_product_module=False)

    def fetch(folder: Path) -> None:
        host.say(f"fetching Debian's Linux {name}")
        packaged_kernel.unpack(Archive.stable(), STABLE_FLAVOURS[name], folder)

    return Kernel(cache.entry("kernels", name, fetch))


def _fetch_old(folder: Path) -> None:
    host.say(f"fetching Debian 11's Linux {OLD}")
    packaged_kernel.unpack(Archive("bullseye", [f"deb {debian.mirror()} bullseye main"]), "amd64", folder)


def _foreign(name: str, toolchain: Toolchain) -> Kernel:
    architecture = toolchain.architecture
    if name not in STABLE_FLAVOURS:
        raise LabError(f"the {name} kernel is for x86 only: choose {' or '.join(STABLE_FLAVOURS)}")

    def fetch(folder: Path) -> None:
        host.say(f"fetching Debian's Linux {name} for {architecture}")
        flavour = STABLE_FLAVOURS[name].replace("amd64", architecture)
        packaged_kernel.unpack(Archive.stable(architecture=architecture), flavour, folder, Archive.stable())

    return Kernel(cache.entry("kernels", f"{name}-{architecture}", fetch), toolchain=toolchain)


def checkpatch() -> Path:
    """The kernel's style checker, which Debian ships only within the kernel's source."""
    def extract(folder: Path) -> None:
        package = debug_kernel.PACKAGE
        Archive.stable().unpack([package], folder)
        names = ("checkpatch.pl", "spelling.txt", "const_structs.checkpatch")
        host.run("tar", "-xf", f"usr/src/{package}.tar.xz", "--strip-components=2",
                 *(f"{package}/scripts/{name}" for name in names), cwd=folder)
        shutil.rmtree(folder / "usr")

    return cache.entry("packages", "checkpatch", extract) / "checkpatch.pl"
