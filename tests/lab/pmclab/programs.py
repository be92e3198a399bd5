# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds what goes into a guest: the product, and tests' own programs and modules."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import arm64_programs, cache, host
from .errors import LabError
from .kernel import Kernel
from .paths import BUILD, GUEST, ROOT
from .toolchain import ARM64, X86, Toolchain

C_FLAGS = ["-O2", "-g", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread"]
INCLUDES = [ROOT / "include", GUEST]
PRODUCT = ("pmcd", "pmcctl", "pmc-symbolizer")


def compile_c(sources: Sequence[Path], flags: Sequence[str] = (), toolchain: Toolchain = X86) -> Path:
    """A program named after its first source. Headers beside the sources are tracked too."""
    name = sources[0].stem
    headers = sorted({header for source in sources for header in source.parent.glob("*.h")})
    key = cache.digest(*sources, *headers, *INCLUDES, C_FLAGS, list(flags), toolchain.gcc)

    def make(folder: Path) -> None:
        includes = [f"-I{path}" for path in INCLUDES]
        host.run(toolchain.gcc, *C_FLAGS, *includes, "-o", folder / name, *sources, *flags)

    return cache.entry("programs", key, make) / name


def compile_module(kernel: Kernel, source: Path) -> Path:
    """A kernel module from one source file, named after it."""
    def make(folder: Path) -> None:
        shutil.copy(source, folder)
        (folder / "Kbuild").write_text(f"obj-m := {source.stem}.o\nccflags-y := -Werror\n")
        kernel.make("-C", kernel.headers, f"M={folder}", "modules")

    key = cache.digest(source, cache.stamp(kernel.folder / "vmlinux"))
    return cache.entry("test-modules", key, make) / f"{source.stem}.ko"


def test_program(name: str) -> Path:
    program = BUILD / "tests/bin" / name
    if not program.exists():
        raise LabError(f"{program} is missing: run make tests")
    return program


def product_module(kernel: Kernel) -> Path | None:
    """pmcsample.ko, as the checkout's own Makefile builds it."""
    if not (ROOT / "kmod/Makefile").exists():
        return None

    def make(folder: Path) -> None:
        output = BUILD / "lab" / kernel.folder.name / "kmod"
        with cache.locked(output):
            # The linters build for x86 only.
            strict = ["W=1", "KCFLAGS=-Werror"] if kernel.toolchain == ARM64 else []
            kernel.make("-C", ROOT / "kmod", f"KDIR={kernel.headers}", f"OUT={output}", *strict)
            shutil.copy(output / "pmcsample.ko", folder)

    key = cache.digest(ROOT / "kmod", ROOT / "include", cache.stamp(kernel.folder / "vmlinux"))
    return cache.entry("product-modules", key, make) / "pmcsample.ko"


def product_programs(toolchain: Toolchain = X86) -> list[Path]:
    """The programs: built now or, for x86, taken as they are from the folder PMCSAMPLE_BIN."""
    if toolchain == ARM64:
        built = arm64_programs.build()
        return [_without_debug_information(built / name, toolchain) for name in PRODUCT]
    named = os.environ.get("PMCSAMPLE_BIN")
    if named == "none" or not (named or (ROOT / "Makefile").exists()):
        return []
    folder = Path(named).resolve() if named else BUILD / "bin"
    if not named:
        if not (folder / "pmcctl").exists():
            host.say("building pmcd and pmcctl")
        with cache.locked(BUILD / "lab/programs"):
            host.run("make", "-j", host.JOBS, "-C", ROOT, "programs")
    found = [path for path in (folder / name for name in PRODUCT) if path.exists()]
    if not found:
        raise LabError(f"{folder} holds neither pmcd nor pmcctl")
    return [_without_debug_information(path, toolchain) for path in found]


def _without_debug_information(program: Path, toolchain: Toolchain) -> Path:
    """Most of the file's size, which would be copied into every guest."""
    def make(folder: Path) -> None:
        # The cross build is not optimised, which leaves it more names than code.
        what = "--strip-all" if toolchain == ARM64 else "--strip-debug"
        host.run(f"{toolchain.prefix}objcopy", what, program, folder / program.name)

    return cache.entry("stripped", cache.digest(cache.stamp(program)), make, keep=24) / program.name
