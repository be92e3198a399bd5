# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that the lab can boot and build modules for."""

import lzma
from dataclasses import dataclass
from pathlib import Path

from . import host
from .errors import LabError
from .toolchain import X86, Toolchain


@dataclass(frozen=True)
class Kernel:
    """A folder with `vmlinux`, `vmlinuz`, `headers` and `modules`."""

    folder: Path
    tool_prefix: tuple[str, ...] = ()  # Words to put before `make`.
    debug: bool = False  # It has KASAN and kmemleak.
    toolchain: Toolchain = X86
    runs_product_module: bool = True

    @property
    def headers(self) -> Path:
        return (self.folder / "headers").resolve()

    def image(self, kaslr: bool) -> Path:
        """The ELF file boots sooner, but its entry point neither relocates nor prepares for KASAN."""
        return self.folder / ("vmlinuz" if kaslr or self.debug else "vmlinux")

    def make(self, *arguments: str | Path) -> None:
        prefix = self.toolchain.prefix
        cross = [f"ARCH={self.toolchain.architecture}", f"CROSS_COMPILE={prefix}"] if prefix else []
        # BTF for a module would need pahole and the kernel's own debugging information.
        host.run(*self.tool_prefix, "make", "-j", host.JOBS, "CONFIG_DEBUG_INFO_BTF_MODULES=",
                 *cross, *arguments)

    def has_module(self, name: str) -> bool:
        return _module_name(Path(name)) in self._built_in() | self._loadable().keys()

    def _built_in(self) -> set[str]:
        paths = (self.folder / "modules/modules.builtin").read_text().split()
        return {_module_name(Path(path)) for path in paths}

    def _loadable(self) -> dict[str, Path]:
        return {_module_name(path): path for path in self.folder.glob("modules/kernel/**/*.ko*")}

    def module_with_dependencies(self, name: str) -> dict[str, bytes]:
        """One of the kernel's own modules, last, after those it needs. Empty if it is built in."""
        files, built_in = self._loadable(), self._built_in()
        found: dict[str, bytes] = {}

        def add(wanted: str) -> None:
            if wanted in found or wanted in built_in:
                return
            if wanted not in files:
                raise LabError(f"this kernel has no module named {wanted}")
            needs = host.run("modinfo", "--field=depends", files[wanted]).strip()
            for needed in filter(None, needs.split(",")):
                add(_module_name(Path(needed)))
            contents = files[wanted].read_bytes()
            found[wanted] = lzma.decompress(contents) if files[wanted].suffix == ".xz" else contents

        add(_module_name(Path(name)))
        return found


def _module_name(file: Path) -> str:
    return file.name.partition(".")[0].replace("-", "_")
