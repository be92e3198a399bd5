# SPDX-License-Identifier: GPL-2.0-or-later
"""Small C programs, compiled for a test, and samples in their functions at the places that binutils gives."""

import re

from made_up import Code
from product import run


def compile_c(folder, files, compiler="gcc", flags=("-g",)):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    run(compiler, "-O0", "-pie", "-fPIE", "-Wl,--build-id", *flags, *sources, "-o", "app", cwd=folder)
    return folder / "app"


def functions_named(program, name):
    """The first instruction of each function of that name, in the order of the program's files."""
    identity = "build-id:" + re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    listing = run("objdump", "-dF", program).stdout
    symbols = run("nm", "-S", "-n", program).stdout
    sizes = [int(size, 16) for size in re.findall(rf"^\w+ (\w+) [tT] {name}$", symbols, re.M)]
    starts = [int(at, 16) for at in re.findall(rf"^\w+ <{name}> \(File Offset: (\w+)\):", listing, re.M)]
    return [
        Code(name, program.name, start, size, start, identity=identity, path=str(program))
        for start, size in zip(starts, sizes, strict=True)
    ]
