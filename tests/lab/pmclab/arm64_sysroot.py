# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's arm64 libraries and tools, unpacked in a private folder to build against and copy from."""

import functools
import re
from pathlib import Path

from . import cache, host
from .debian import Archive
from .errors import LabError
from .paths import ROOT

TRIPLET = "aarch64-linux-gnu"
GUEST_TOOLS = ["busybox-static", "linux-perf"]
LOADER = "ld-linux-aarch64.so.1"
# Other packages ask for these, but nothing here reads them. The cross compiler brings its own headers.
UNUSED = r"(libc6|linux-libc|libstdc\+\+-\d+|libgcc-\d+|libicu)-dev$|lib\w+san\d|perl|dpkg|python3"


@functools.cache
def folder() -> Path:
    lists = sorted((ROOT / "scripts/packages/build").glob("*.txt"))
    text = "".join(file.read_text() for file in lists)
    wanted = sorted(set(re.findall(r"^[^#\s]+-dev\b", text, re.M)))

    def fetch(root: Path) -> None:
        host.say("fetching Debian's libraries for arm64")
        archive = Archive.stable(architecture="arm64")
        packages = archive.with_dependencies(wanted + GUEST_TOOLS)
        archive.unpack([name for name in packages if not re.match(UNUSED, name)], root)
        for link in list(root.rglob("*.so*")):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(root / target.relative_to("/"))

    return cache.entry("sysroots", f"arm64-{cache.digest(wanted, GUEST_TOOLS, UNUSED)}", fetch, keep=3)


def library_folders() -> list[Path]:
    return [folder() / "lib" / TRIPLET, folder() / "usr/lib" / TRIPLET]


def libraries(program: Path) -> dict[str, Path]:
    """What ldd would say: each library that a file needs, by its path in the guest."""
    found: dict[str, Path] = {}
    files = [program]
    for file in files:  # The list grows as libraries are found.
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", host.run("readelf", "--dynamic", file)):
            path = f"/lib/{name}" if name == LOADER else f"/lib/{TRIPLET}/{name}"
            if path not in found:
                found[path] = _library(name, file)
                files.append(found[path])
    return found


def _library(name: str, user: Path) -> Path:
    for place in library_folders():
        if (place / name).exists():
            return place / name
    raise LabError(f"{user} needs {name}, which the lab lacks for arm64: link it statically")
