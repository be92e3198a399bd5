# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's root file system: all that does not come from the product."""

import stat
from pathlib import Path, PurePosixPath

from . import arm64_sysroot, cache, debian, host, programs
from .errors import LabError
from .kernel import Kernel
from .paths import GUEST
from .toolchain import ARM64, X86

PERF = Path("/usr/bin/perf")
INIT = [GUEST / name for name in ("init.c", "command.c", "protocol.c")]
# The programs load these by themselves, so ldd does not list them.
LAZY_LIBRARIES = ["libopcodes-*-system.so", "libbfd-*-system.so", "libsframe.so.?", "libpfm.so.?",
                  "libbpf.so.?"]


class Initramfs:
    """For any x86 kernel."""

    def __init__(self) -> None:
        if not PERF.exists():
            raise LabError("perf is missing: run scripts/install-packages lab")
        self.debian_files = {"/bin/busybox": _host_busybox(), str(PERF): PERF, **X86.libraries(PERF),
                             **_lazy_libraries(Path("/"), "x86_64-linux-gnu")}
        self.key = cache.digest(GUEST, list(map(cache.stamp, self.debian_files.values())))

    def archive(self) -> Path:
        return cache.entry("initramfs", self.key, self._write, keep=8) / "initramfs.cpio"

    def _own_files(self) -> dict[str, bytes]:
        files = {
            "/init": programs.compile_c([*INIT, GUEST / "link_emulator.c"], ["-static", "-s"]),
            "/usr/bin/nmi-cost": programs.compile_c([GUEST / "nmi-cost.c"]),
            "/usr/bin/lab-cpu": programs.compile_c([GUEST / "lab-cpu.c"]),
        }
        return {name: path.read_bytes() for name, path in files.items()}

    def _write(self, folder: Path) -> None:
        copied = self.debian_files | {"/etc/boot.sh": GUEST / "boot.sh"}
        files = {name: path.read_bytes() for name, path in copied.items()} | self._own_files()
        members = {name: (stat.S_IFREG | 0o755, contents) for name, contents in files.items()}
        # Debian configures busybox alike for every architecture.
        for applet in host.run(_host_busybox(), "--list").split():
            members.setdefault(f"/bin/{applet}", (stat.S_IFLNK | 0o777, b"busybox"))
        members["/usr/bin/env"] = (stat.S_IFLNK | 0o777, b"/bin/busybox")
        folders = {str(parent) for name in members for parent in PurePosixPath(name).parents}
        for name in (folders | {"/dev", "/proc", "/sys"}) - {"/"}:
            members[name] = (stat.S_IFDIR | 0o755, b"")
        with (folder / "initramfs.cpio").open("wb") as archive:
            for inode, name in enumerate(sorted(members), start=1):
                archive.write(_member(inode, name[1:], *members[name]))
            archive.write(_member(0, "TRAILER!!!", 0, b""))


class Arm64Initramfs(Initramfs):
    """For one kernel, since it holds the drivers of init's port."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        root = arm64_sysroot.folder()
        perf = root / PERF.relative_to("/")
        self.debian_files = {"/bin/busybox": root / "bin/busybox", str(PERF): perf, **ARM64.libraries(perf),
                             **_lazy_libraries(root, arm64_sysroot.TRIPLET)}
        stamps = map(cache.stamp, [*self.debian_files.values(), kernel.folder / "vmlinux"])
        self.key = cache.digest(GUEST, list(stamps))

    def _own_files(self) -> dict[str, bytes]:
        init = programs.compile_c([*INIT, GUEST / "link_virtio.c"], ["-static", "-s"], ARM64)
        drivers = self._kernel.module_with_dependencies("virtio_mmio")
        drivers |= self._kernel.module_with_dependencies("virtio_console")
        return {"/init": init.read_bytes(),
                **{f"/etc/drivers/{order}.ko": driver for order, driver in enumerate(drivers.values())}}


def _lazy_libraries(root: Path, triplet: str) -> dict[str, Path]:
    files = [file for name in LAZY_LIBRARIES for file in (root / "usr/lib" / triplet).glob(name)]
    return {f"/lib/{triplet}/{file.name}": file for file in files}


def _host_busybox() -> Path:
    return debian.unpacked("busybox-static") / "bin/busybox"


def _member(inode: int, name: str, mode: int, contents: bytes) -> bytes:
    """One file in cpio's "newc" format, with no owner and no time."""
    fields = (inode, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return header + bytes(-len(header) % 4) + contents + bytes(-len(contents) % 4)
