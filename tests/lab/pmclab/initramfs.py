# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's root file system: all that does not come from the product."""

import stat
from pathlib import Path, PurePosixPath

from . import cache, debian, host, programs
from .errors import LabError
from .paths import GUEST

PERF = Path("/usr/bin/perf")


class Initramfs:
    def __init__(self) -> None:
        if not PERF.exists():
            raise LabError("perf is missing: run scripts/install-packages lab")
        self._busybox = debian.unpacked("busybox-static") / "bin/busybox"
        self.debian_files = {"/bin/busybox": self._busybox}
        self.debian_files.update({str(path): path for path in [PERF, *programs.libraries(PERF)]})
        self.key = cache.digest(GUEST, list(map(cache.stamp, self.debian_files.values())))

    def archive(self) -> Path:
        return cache.entry("initramfs", self.key, self._write, keep=4) / "initramfs.cpio"

    def _write(self, folder: Path) -> None:
        files = self.debian_files | _own_files()
        members = {name: (stat.S_IFREG | 0o755, path.read_bytes()) for name, path in files.items()}
        for applet in host.run(self._busybox, "--list").split():
            members.setdefault(f"/bin/{applet}", (stat.S_IFLNK | 0o777, b"busybox"))
        members["/usr/bin/env"] = (stat.S_IFLNK | 0o777, b"/bin/busybox")
        folders = {str(parent) for name in members for parent in PurePosixPath(name).parents}
        for name in (folders | {"/dev", "/proc", "/sys"}) - {"/"}:
            members[name] = (stat.S_IFDIR | 0o755, b"")
        with (folder / "initramfs.cpio").open("wb") as archive:
            for inode, name in enumerate(sorted(members), start=1):
                archive.write(_member(inode, name[1:], *members[name]))
            archive.write(_member(0, "TRAILER!!!", 0, b""))


def _own_files() -> dict[str, Path]:
    init = [GUEST / name for name in ("init.c", "command.c", "protocol.c")]
    return {
        "/init": programs.compile_c(init, ["-static", "-s"]),
        "/etc/boot.sh": GUEST / "boot.sh",
        "/usr/bin/nmi-cost": programs.compile_c([GUEST / "nmi-cost.c"]),
        "/usr/bin/lab-cpu": programs.compile_c([GUEST / "lab-cpu.c"]),
    }


def _member(inode: int, name: str, mode: int, contents: bytes) -> bytes:
    """One file in cpio's "newc" format, with no owner and no time."""
    fields = (inode, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return header + bytes(-len(header) % 4) + contents + bytes(-len(contents) % 4)
