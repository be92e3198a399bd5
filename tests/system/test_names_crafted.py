# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs whose names or headers are made to stall or bloat whoever reads them."""

import lzma
import os
import struct
import zlib
from pathlib import Path

import pytest
from many_functions import build_many_functions, function_name
from naming import address_of, build, functions, hottest, record, unnamed_reason
from product import report, run, wait_until

MIB = 1 << 20
SHT_SYMTAB = 2
SHF_COMPRESSED = 0x800
# The places of fields in a section's header.
FLAGS, OFFSET, SIZE, LINK = 8, 24, 32, 40
DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
ENDLESS = {"c++": "_Z1fDp1BI1AIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in DIGITS[1:]) + "E",
           "rust": "_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE"}


def headers_of_symbols(data):
    """Where the headers of .symtab and .strtab lie."""
    headers, count = struct.unpack_from("<40xQ12xH", data)
    table = next(at for at in range(headers, headers + 64 * count, 64) if data[at + 4] == SHT_SYMTAB)
    return table, headers + 64 * struct.unpack_from("<I", data, table + LINK)[0]


def contents(data, header):
    offset, size = struct.unpack_from("<QQ", data, header + OFFSET)
    return bytes(data[offset:offset + size])


def replace_contents(data, header, new):
    data += bytes(-len(data) % 8)
    struct.pack_into("<QQ", data, header + OFFSET, len(data), len(new))
    data += new


def compress_contents(data, header, plain):
    data[header + FLAGS + 1] |= SHF_COMPRESSED >> 8
    replace_contents(data, header, struct.pack("<IIQQ", 1, 0, len(plain), 8) + zlib.compress(plain, 1))


def family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid] + [child for path in lists for child in read(path).split()]


def read(path):
    """Empty if the thread or the process has ended."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def peak_memory(pid):
    return sum(int(line.split()[1]) << 10 for line in read(f"/proc/{pid}/status").splitlines()
               if line.startswith("VmHWM"))


def scratch_space(pid, folder):
    total = 0
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            total += path.stat().st_blocks * 512 * os.readlink(path).startswith(f"{folder}/")
        except FileNotFoundError:
            pass
    return total


@pytest.fixture
def watch(tmp_path, store, start_daemon, spawn, monkeypatch):
    """watch(function, *words) runs a program beside a daemon until that function is in the store. It returns
    the peak memory of the daemon and its workers, and the scratch space that the daemon then holds."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))

    def run_until_named(function, *words):
        program = spawn(*words)
        daemon = start_daemon(store, "--start", "-e", "cpu-clock", "--stacks", "none", "--window", "1s",
                              "--pid", program.pid)
        peaks = {}

        def named():
            peaks.update({pid: max(peak_memory(pid), peaks.get(pid, 0)) for pid in family(daemon.pid)})
            return daemon.status()["store"]["windows_stored"] > 0 and function in functions(store)

        wait_until(named)
        named()
        return sum(peaks.values()), scratch_space(daemon.pid, tmp_path / "scratch")

    return run_until_named


@pytest.mark.parametrize("language", ENDLESS)
def test_a_name_that_runs_away_stays_mangled_beside_the_others(tmp_path, language):
    build(tmp_path / "A", hot=ENDLESS[language])
    build(tmp_path / "B", hot="_ZN4shop5totalEv")
    store, _ = record(tmp_path, "./A 100; ./B 100")
    assert hottest(store, "function", "--module", "A") == ENDLESS[language]
    assert hottest(store, "function", "--module", "B") == "shop::total()"


def test_a_file_full_of_such_names_is_stored_like_any_other(tmp_path):
    data = bytearray(build_many_functions(tmp_path / "A", 100_000).read_bytes())
    table, strings = headers_of_symbols(data)
    names, symbols = bytearray(b"\0"), bytearray(contents(data, table))
    for at in range(0, len(symbols), 24):
        struct.pack_into("<I", symbols, at, len(names))
        names += ENDLESS["rust"].replace("1f", f"8f{at:07}").encode() + b"\0"
    replace_contents(data, table, symbols)
    replace_contents(data, strings, names)
    (tmp_path / "A").write_bytes(data)
    build(tmp_path / "B", hot="_ZN4shop5totalEv")
    store, _ = record(tmp_path, "./A 0.5; ./B 100")
    assert sum(name.startswith("_RNvC1a8f") for name in functions(store, "--module", "A")) > 500
    assert hottest(store, "function", "--module", "B") == "shop::total()"


def test_sparse_tables_take_no_scratch_space(tmp_path, watch):
    data = bytearray(build(tmp_path / "A").read_bytes())
    table, strings = headers_of_symbols(data)
    with (tmp_path / "A").open("r+b") as file:
        for header, offset, size in ((table, MIB, 720 * MIB), (strings, 1000 * MIB, 1000 * MIB)):
            os.pwrite(file.fileno(), contents(data, header), offset)
            os.pwrite(file.fileno(), struct.pack("<QQ", offset, size), header + OFFSET)
        file.truncate(2000 * MIB)
    _, scratch = watch("a", tmp_path / "A", 60_000)
    assert scratch < 8 * MIB  # The kernel's names may be there.


@pytest.mark.parametrize("packing", ["zlib", "xz"])
def test_a_decompression_bomb_is_refused(tmp_path, packing):
    start = address_of(build(tmp_path / "A"), "a")
    data = bytearray((tmp_path / "A").read_bytes())
    _, strings = headers_of_symbols(data)
    bomb = contents(data, strings) + b"x" * (12 * MIB)
    if packing == "zlib":
        compress_contents(data, strings, bomb)
        (tmp_path / "A").write_bytes(data)
    else:
        replace_contents(data, strings, bomb)
        (tmp_path / "bomb").write_bytes(lzma.compress(data, preset=0))
        run("objcopy", "--strip-all", "--add-section", f".gnu_debugdata={tmp_path}/bomb", tmp_path / "A")
    store, _ = record(tmp_path, "./A 100")
    assert hottest(store) == f"A+{start:#x}"
    assert "unpacks to more than 100 times its size" in unnamed_reason(store, "A")


def test_compressed_symbols_are_read(tmp_path):
    data = bytearray(build(tmp_path / "A").read_bytes())
    for header in headers_of_symbols(data):
        compress_contents(data, header, contents(data, header))
    (tmp_path / "A").write_bytes(data)
    assert hottest(record(tmp_path, "./A 100; rm A")[0]) == "a"


def test_programs_that_run_with_damaged_headers_keep_their_names(tmp_path):
    # The first four have only their full symbols, and the others also export them.
    kept = {"class": (4, b"\x07"), "byte order": (5, b"\0"), "version": (6, b"\x09"),
            "names": (62, b"\xfe\x7f")}
    exported = {"offset": (40, b"\xff" * 8), "wrong offset": (40, b"\x41\x03"), "no count": (60, b"\0\0"),
                "count": (60, b"\xff\xff"), "one": (60, b"\1\0")}
    for damages, flags in ((kept, []), (exported, ["-rdynamic"])):
        whole = build(tmp_path / "whole", *flags).read_bytes()
        for name, (offset, value) in damages.items():
            (tmp_path / f"{name}.bad").write_bytes(whole[:offset] + value + whole[offset + len(value):])
    store, _ = record(tmp_path, 'chmod +x *.bad; for program in *.bad; do "./$program" 60; done')
    rows = report(store, "--by", "module,function")["events"][0]["rows"]
    named = {row["module"] for row in rows if row["function"] == "a"}
    assert named == {f"{name}.bad" for name in kept | exported}


@pytest.mark.parametrize("count", [2_000_000, pytest.param(20_000_000, marks=pytest.mark.thorough)])
def test_millions_of_functions_are_named_in_64_mib(tmp_path, store, watch, count):
    program = build_many_functions(tmp_path / "A", count)
    memory, _ = watch(function_name(count - 1), program, 120, 4)
    assert {function_name(count - 1 - part * count // 4) for part in range(4)} <= set(functions(store))
    assert memory <= 64 * MIB
    program.unlink()
