# SPDX-License-Identifier: GPL-2.0-or-later
"""Unpacks one of Debian's kernels, unmodified, with its headers."""

import lzma
import struct
from pathlib import Path

from . import host
from .debian import Archive


def unpack(archive: Archive, flavour: str, folder: Path, tools: Archive | None = None) -> None:
    """Fills the folder as Kernel expects, from the meta-packages linux-{image,headers}-FLAVOUR.

    For another architecture's kernel, `tools` is the host's archive, which has the kbuild that runs here.
    """
    packages = [f"linux-image-{flavour}", f"linux-headers-{flavour}"]
    for package in packages:  # The list grows as dependencies are found.
        needed = archive.dependencies(package, r"linux-(image|headers|kbuild|binary|modules|base-)")
        packages += [name for name in needed if name not in packages]
    kbuild = [name for name in packages if name.startswith("linux-kbuild")]
    archive.unpack([name for name in packages[2:] if name not in kbuild], folder)
    (tools or archive).unpack(kbuild, folder)

    modules = next(folder.glob("**/lib/modules/*/kernel")).parent
    headers = folder / f"usr/src/linux-headers-{modules.name}"
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src", f"{folder}/usr/src"))
    (folder / "headers").symlink_to(headers)
    (folder / "modules").symlink_to(modules)
    (folder / "vmlinuz").symlink_to(next(folder.glob("**/vmlinuz*")))
    if tools:  # Debian's arm64 image is not compressed.
        (folder / "vmlinux").symlink_to("vmlinuz")
    else:
        _decompress(folder / "vmlinuz", folder / "vmlinux")


def _decompress(image: Path, output: Path) -> None:
    """Takes the ELF file out of a bzImage, which saves each boot some seconds of emulation."""
    contents = image.read_bytes()
    setup_sectors = contents[0x1F1]
    offset, size = struct.unpack_from("<II", contents, 0x248)
    start = (setup_sectors + 1) * 512 + offset
    payload = contents[start:start + size - 4]  # The last word is the uncompressed size.
    if payload.startswith(b"\xfd7zXZ"):
        output.write_bytes(lzma.decompress(payload))
    else:
        packed = output.with_suffix(".zst")
        packed.write_bytes(payload)
        host.run("zstd", "--decompress", "--rm", packed)
