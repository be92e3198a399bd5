# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes programs with millions of functions, in about a second for each two million."""

import platform
import struct
import subprocess
from array import array
from pathlib import Path

BLOCK = 10_000
SHT_SYMTAB = 2
GLOBAL_FUNCTION = 0x12
# Each function counts its argument down to zero, and returns.
BODIES = {"x86_64": "ffcf75fcc3909090", "aarch64": "00040071e1ffff54c0035fd6"}
BODY = bytes.fromhex(BODIES[platform.machine()])
MAIN = r"""
#include <stdlib.h>
#include <time.h>
__asm__(".text; .balign 16; .globl functions; functions: .incbin \"" CODE "\"");
extern char functions[];
int main(int count, char** words) {
  const long spread = count > 2 ? atol(words[2]) : COUNT;
  while (clock() < atof(words[1]) * CLOCKS_PER_SEC)
    ((void (*)(int))(functions + (COUNT - 1 - random() % spread * (COUNT / spread)) * SIZE))(200000);
}
"""


def function_name(number: int) -> str:
    """The name of the function that is `number`th by address."""
    return f"function_{number:08}"


def build_many_functions(program: Path, count: int) -> Path:
    """Writes a program of `count` functions, a multiple of 10,000, whose symbols are out of order.

    `PROGRAM SECONDS [SPREAD]` spends that much CPU time in SPREAD of them, by default all. They are evenly
    spaced, and the last is one of them."""
    assert count % BLOCK == 0
    code = program.with_suffix(".code")
    with code.open("wb") as output:
        output.writelines(BODY * BLOCK for _ in range(count // BLOCK))
    subprocess.run(["gcc", "-O1", f'-DCODE="{code}"', f"-DCOUNT={count}L", f"-DSIZE={len(BODY)}", "-xc", "-",
                    "-o", program], input=MAIN, text=True, check=True)
    code.unlink()
    _add_symbols(program, count)
    return program


def _add_symbols(program: Path, count: int) -> None:
    """Moves the symbols and their names to the end of the file, and adds more. An assembler takes minutes."""
    with program.open("r+b") as file:
        def read(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(size)

        headers, sections = struct.unpack("<40xQ12xH2x", read(0, 64))
        fields = list(struct.iter_unpack("<4xI16xQQI20x", read(headers, 64 * sections)))
        table = next(index for index, section in enumerate(fields) if section[0] == SHT_SYMTAB)
        strings = fields[table][3]
        symbols, names = read(*fields[table][1:3]), read(*fields[strings][1:3])
        text, start = next(rest for name, *rest in struct.iter_unpack("<I2xHQ8x", symbols)
                           if names.startswith(b"functions\0", name))

        symbols_at = file.seek(file.seek(0, 2) // 8 * 8 + 8)
        file.write(symbols)
        blocks, length = count // BLOCK, len(function_name(0)) + 1
        entries = array("Q", [0, 0, len(BODY)] * BLOCK)
        first_name = text << 48 | GLOBAL_FUNCTION << 32 | len(names)
        for block in range(blocks):
            numbers = slice(block, count, blocks)
            entries[0::3] = array("Q", range(first_name, first_name + count * length, length)[numbers])
            entries[1::3] = array("Q", range(start, start + count * len(BODY), len(BODY))[numbers])
            file.write(entries)

        names_at = file.tell()
        file.write(names)
        first_names = "".join(function_name(number) + "\0" for number in range(BLOCK)).encode()
        file.writelines(first_names.replace(b"_0000", b"_%04d" % block) for block in range(blocks))
        for index, offset, end in ((table, symbols_at, names_at), (strings, names_at, file.tell())):
            file.seek(headers + 64 * index + 24)
            file.write(struct.pack("<QQ", offset, end - offset))
