# SPDX-License-Identifier: GPL-2.0-or-later
"""What differs between building for the host and building for an arm64 guest."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

from . import arm64_sysroot, host
from .errors import LabError
from .paths import ROOT


@dataclass(frozen=True)
class Toolchain:
    architecture: str  # As Debian names it.
    elf_machines: tuple[int, ...]
    gcc: str = "gcc"
    prefix: str = ""  # Of the binutils.

    @property
    def gxx(self) -> str:
        return self.gcc.replace("gcc", "g++")

    def libraries(self, file: Path) -> dict[str, Path]:
        """The shared libraries that a file needs, its loader among them, by their paths in the guest."""
        if _elf_machine(file) not in self.elf_machines:
            return {}
        if self.prefix:
            return arm64_sysroot.libraries(file)
        try:
            listing = host.run("ldd", file)
        except LabError:  # It is linked statically, or is no program.
            return {}
        return {path: Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}

    def check_runs(self, program: Path) -> None:
        if _elf_machine(program) not in (None, *self.elf_machines):
            raise LabError(f"{program} is not a program for {self.architecture}: build it with {self.gcc}")


def _elf_machine(file: Path) -> int | None:
    with file.open("rb") as stream:
        header = stream.read(20)
    return struct.unpack_from("<H", header, 18)[0] if len(header) == 20 and header[:4] == b"\x7fELF" else None


X86 = Toolchain("amd64", (3, 62))
_CROSS_GCC = host.run(ROOT / "scripts/newest", f"{arm64_sysroot.TRIPLET}-gcc").strip()
ARM64 = Toolchain("arm64", (40, 183), _CROSS_GCC, f"{arm64_sysroot.TRIPLET}-")
