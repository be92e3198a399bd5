# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds Debian's QEMU with the model in it."""

import json
import shlex
import shutil
from pathlib import Path

from . import cache, debian, host
from .hooks import HOOKS
from .paths import CACHE, GUEST, MODEL

PROGRAM = "qemu-system-x86_64"
CONFIGURE = [
    "--target-list=x86_64-softmmu", "--without-default-features", "--without-default-devices",
    "--with-devices-x86_64=lab", "--enable-tcg", "--enable-fdt=system", "--disable-debug-info",
    "--disable-werror", "--disable-install-blobs", "--with-git-submodules=ignore", "--disable-pie",
    "--extra-ldflags=-no-pie", "--disable-stack-protector", "--disable-qom-cast-debug",
]
# All versions of the model are built in one tree, so that a change compiles only itself.
TREE = CACHE / "qemu-tree"


def program() -> Path:
    key = cache.digest(MODEL, GUEST / "lab_calls.h", HOOKS, CONFIGURE)
    return cache.entry("qemu", key, _build, keep=8) / PROGRAM


def model_flags() -> list[str]:
    """What a linter needs to parse the model's sources."""
    program()
    entries = json.loads((TREE / "build/compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if "/pmu/" in entry["file"])
    words = shlex.split(command.replace("-iquote ", "-I").replace("-isystem ", "-I"))
    folders = [TREE / "build" / word[2:] for word in words if word.startswith("-I")]
    return [word for word in words if word.startswith("-D")] + [f"-isystem{path}" for path in folders]


def firmware_folders() -> list[Path]:
    files = debian.unpacked("seabios", "qemu-system-data")
    return [files / "usr/share/seabios", files / "usr/share/qemu"]


def _build(folder: Path) -> None:
    with cache.locked(TREE):
        source, build = TREE / "src", TREE / "build"
        if not source.exists():
            host.say("fetching and building QEMU, which takes some minutes the first time")
            _fetch(source)
        _add_hooks(source)
        _add_model(source / "target/i386/pmu")
        if not (build / "build.ninja").exists():
            build.mkdir(exist_ok=True)
            _update(source / "configs/devices/x86_64-softmmu/lab.mak", "CONFIG_I440FX=y\n")
            host.run(source / "configure", *CONFIGURE, cwd=build)
        host.run("ninja", "-j", host.JOBS, PROGRAM, cwd=build)
        shutil.copy(build / PROGRAM, folder)


def _fetch(source: Path) -> None:
    download = TREE / "download"
    shutil.rmtree(download, ignore_errors=True)
    download.mkdir(parents=True)
    debian.Archive.stable("deb-src").unpack_source("qemu", download).rename(source)
    shutil.rmtree(download)


def _add_hooks(source: Path) -> None:
    for name in HOOKS:
        if not (source / f"{name}.pristine").exists():
            shutil.copy(source / name, source / f"{name}.pristine")
    # Files that only another version of the hooks edits are restored too.
    for pristine in source.rglob("*.pristine"):
        target = pristine.with_suffix("")
        text = pristine.read_text()
        for hook in HOOKS.get(str(target.relative_to(source)), []):
            text = hook.apply(text)
        _update(target, text)


def _add_model(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for file in [*MODEL.iterdir(), GUEST / "lab_calls.h"]:
        _update(folder / file.name, file.read_text())
    names = sorted(file.name for file in MODEL.glob("*.c"))
    _update(folder / "meson.build", f"i386_softmmu_ss.add(files({names}))\n")


def _update(file: Path, text: str) -> None:
    """Leaves a file that is up to date alone, so that ninja does too."""
    if not file.exists() or file.read_text() != text:
        file.write_text(text)
