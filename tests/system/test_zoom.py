# SPDX-License-Identifier: GPL-2.0-or-later
"""Source lines and annotated code, held to binutils' addr2line and objdump."""

import json
import os
import platform
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from made_up import Code, Samples, make_store
from product import ROOT, assert_one_line, pmcctl, report, run

SOURCE = ROOT / "tests/workloads/zoom/nested.cpp"
SPIN = "work::spin(long)"


def build(folder, *flags):
    shutil.copy(SOURCE, folder)
    run("g++", "-O2", "-Wl,--build-id", *flags, SOURCE.name, "-o", "nested", cwd=folder)
    return folder / "nested"


def objdump(program):
    """The file offset of spin(), and its instructions as (address, bytes, text)."""
    listing = run("objdump", "-CF", "--insn-width=16", f"--disassemble={SPIN}", program).stdout
    found = re.findall(r"^ +([0-9a-f]+):\t([0-9a-f ]+)\t(.*)", listing, re.M)
    start = int(re.search(r"File Offset: (0x[0-9a-f]+)\):", listing)[1], 16)
    return start, [(int(address, 16), code.replace(" ", ""), text) for address, code, text in found]


def addr2line(program):
    """For each instruction of spin(), its (function, file, line) from the innermost call outwards."""
    addresses = [hex(address) for address, _, _ in objdump(program)[1]]
    answers = re.split(r"^0x\w+\n", run("addr2line", "-aifCe", program, *addresses).stdout, flags=re.M)[1:]
    return [
        [(f, path, int(line)) for f, path, line in re.findall(r"(.*)\n(.*):(\d+).*\n", text)]
        for text in answers
    ]


def codes_of(program):
    start, instructions = objdump(program)
    identity = "build-id:" + re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    size = sum(len(code) // 2 for _, code, _ in instructions)
    whole = Code(SPIN, "nested", start, size, start, identity=identity, path=str(program))
    return [replace(whole, offset=start + address - instructions[0][0]) for address, _, _ in instructions]


def sample_everywhere(store, program, **options):
    """The Nth instruction of spin() gets N samples of cycles, and the first 3 of dcache-miss."""
    codes = codes_of(program)
    samples = [Samples([code], number + 1, has_stack=False) for number, code in enumerate(codes)]
    return make_store(store, [*samples, Samples(codes[:1], 3, 7, "dcache-miss", has_stack=False)], **options)


def annotation(store, *flags, function="work::spin"):
    return json.loads(pmcctl("annotate", function, "--dir", store, "--format", "json", *flags).stdout)


def assert_lines(store, places, *flags):
    expected = Counter()
    for number, calls in enumerate(places):
        expected[calls[0][0] if len(calls) > 1 else "", f"nested.cpp:{calls[0][2]}"] += number + 1
    rows = report(store, "--by", "line", *flags)["events"][0]["rows"]
    assert {(row["inlined"], row["line"]): row["samples"] for row in rows} == expected
    assert {(row["module"], row["function"]) for row in rows} == {("nested", SPIN)}
    assert max(map(len, places)) == 3
    for instruction, calls in zip(annotation(store, *flags)["instructions"], places, strict=True):
        lines = [(place["file"], place["line"]) for place in [*instruction["inlined"], instruction]]
        assert lines == [(path, line) for _, path, line in reversed(calls)]
        assert [call["function"] for call in instruction["inlined"]] == [call[0] for call in calls[-2::-1]]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built"), "-g")


@pytest.fixture
def program(built, tmp_path):
    return shutil.copy(built, tmp_path)


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -no-pie", "-g -gz"])
def test_lines_are_those_of_addr2line(tmp_path, store, flags):
    program = build(tmp_path, *flags.split())
    assert_lines(sample_everywhere(store, program), addr2line(program))


def test_split_dwarf(tmp_path, store):
    places = addr2line(build(tmp_path, "-g"))
    assert_lines(sample_everywhere(store, build(tmp_path, "-g", "-gsplit-dwarf")), places)


@pytest.mark.parametrize("packing", ["none", "zstd"])
def test_a_separate_debug_file(program, tmp_path, store, packing):
    places = addr2line(program)
    build_id = codes_of(program)[0].identity.removeprefix("build-id:")
    sample_everywhere(store, program)
    debug = tmp_path / "tree/.build-id" / build_id[:2] / (build_id[2:] + ".debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", f"--compress-debug-sections={packing}", program, debug)
    run("strip", program)

    bare = report(store, "--by", "line")
    assert [row["line"] for row in bare["events"][0]["rows"]] == ["nested:?"]
    assert any("has no DWARF" in warning for warning in bare["warnings"])
    assert "imul" in pmcctl("annotate", SPIN, "--dir", store).stdout
    assert_lines(store, places, "--debug-dir", tmp_path / "tree")


def test_instructions_are_those_of_objdump(program, store):
    result = annotation(sample_everywhere(store, program))
    for number, (ours, (address, code, text)) in enumerate(
        zip(result["instructions"], objdump(program)[1], strict=True)
    ):
        assert (ours["address"], ours["bytes"]) == (address, code)
        assert ours["text"].split()[0] == text.split()[0]
        target = re.match(r"(?:j\w+|call) +([0-9a-f]+) <", text)
        assert ours["target"] == (int(target[1], 16) if target else None)
        assert ours["samples"] == [number + 1, 3 if number == 0 else 0]
        assert ours["total"] == [1000 * (number + 1), 21 if number == 0 else 0]
        assert ours["source"] == SOURCE.read_text().splitlines()[ours["line"] - 1]
    assert [each["target_name"] for each in result["instructions"] if each["target_name"]] == ["puts@plt"]
    assert sum(line["samples"][0] for line in result["lines"]) == result["events"][0]["samples"]


def test_text_has_a_column_for_each_event(program, store):
    sample_everywhere(store, program)
    text = pmcctl("annotate", "work::spin", "--dir", store, "--hits", "--syntax", "intel").stdout
    assert "  cycles\n  |     dcache-miss\n" in text
    assert re.search(rf"^ +1 +3 +{objdump(program)[1][0][0]:x}  \w+", text, re.M)
    assert "inlines work::stir_twice" in text and "value *= value | 3;" in text and "<puts@plt>" in text
    assert "%r" not in text and max(map(len, text.split("Hottest")[1].splitlines())) <= 80


@pytest.mark.parametrize("precise", [False, True])
def test_skid_is_warned_of_unless_sampling_was_precise(program, store, precise):
    sample_everywhere(store, program, precise=precise)
    for words in (["annotate", SPIN], ["report", "--by", "line"]):
        assert ("samples skid" in pmcctl(*words, "--dir", store).stdout) != precise


def test_another_build_is_refused(program, tmp_path, store):
    sample_everywhere(store, program)
    build(tmp_path, "-g", "-O1")
    assert_one_line(pmcctl("annotate", SPIN, "--dir", store, status=1), "is not the build that ran")
    result = report(store, "--by", "line")
    assert [row["line"] for row in result["events"][0]["rows"]] == ["nested:?"]
    assert any("is not the build that ran" in warning for warning in result["warnings"])
    os.remove(program)
    assert_one_line(pmcctl("annotate", SPIN, "--dir", store, status=1), "cannot be read")


def test_damaged_dwarf_costs_only_the_lines(program, tmp_path, store):
    sample_everywhere(store, program)
    (tmp_path / "noise").write_bytes(bytes(range(256)) * 8)
    for section in (".debug_abbrev", ".debug_line", ".debug_info"):
        run("objcopy", "--update-section", f"{section}={tmp_path / 'noise'}", program)
        assert [each["bytes"] for each in annotation(store)["instructions"]] == [
            code for _, code, _ in objdump(program)[1]
        ]


def test_sources_that_moved(tmp_path, store):
    sample_everywhere(store, build(tmp_path, "-g"))
    (tmp_path / "moved").mkdir()
    moved = (tmp_path / SOURCE.name).rename(tmp_path / "moved" / SOURCE.name)
    without = annotation(store)
    assert without["lines"][0]["source"] is None and "--source-dir" in without["warnings"][0]
    os.utime(moved, (0, os.stat(tmp_path / "nested").st_mtime + 60))
    found = annotation(store, "--source-dir", moved.parent)
    assert found["lines"][0]["source"] and len(found["warnings"]) == 1


def test_bytes_that_do_not_decode_lose_no_sample(program, store):
    codes = codes_of(program)
    long = next(a for a, b in zip(codes, codes[1:]) if b.offset - a.offset > 2)
    make_store(store, [Samples([replace(long, offset=long.offset + 1)], 5), Samples(codes[-1:], 2)])
    instructions = {each["offset"]: each for each in annotation(store)["instructions"]}
    assert "cannot decode" in instructions[long.offset]["text"]
    assert (instructions[long.offset + 1]["samples"], instructions[codes[-1].offset]["samples"]) == ([5], [2])


def listing_of(lines, folder, store):
    assembly = json.dumps("; ".join(lines))
    (folder / "vectors.cpp").write_text(
        f"namespace work {{ void spin(long) {{ asm({assembly}); }} }} int main() {{}}"
    )
    program = folder / "vectors"
    run("g++", "-O2", "-fcf-protection=none", "-Wl,--build-id", folder / "vectors.cpp", "-o", program)
    make_store(store, [Samples(codes_of(program)[:1])])
    return annotation(store)["instructions"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an assembler for x86-64")
def test_recent_extensions_are_listed(tmp_path, store):
    operands = ["%ymm18", "(%rdi)", "32(%rbp)", "4097(%rdi,%rcx,4)", "8(,%rcx,2)", "64(%rsp)", "9(%rip)"]
    forms = ["vpcmpub $3, {}, %ymm17, %k1", "vptestnmb {}, %ymm17, %k2", "vaddph {}, %ymm17, %ymm19"]
    lines = [form.format(operand) for form in forms for operand in operands]
    lines += ["kmovd %k1, %eax", "tdpbf16ps %tmm1, %tmm2, %tmm3", "vpdpbusd %zmm1, %zmm2, %zmm3", "serialize",
              "gf2p8mulb %xmm1, %xmm2", "rdpkru", "movdir64b (%rdi), %rax", "vpdpbssd %ymm1, %ymm2, %ymm3"]
    assert [each["text"].split()[0] for each in listing_of(lines, tmp_path, store)] == [
        *(line.split()[0] for line in lines), "ret"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an assembler for x86-64")
@pytest.mark.parametrize("code", [
    "d5 58 01 c8",  # APX: add %r17, %r16
    "d5 18 81 c0 44 33 22 11",  # APX: add $0x11223344, %r16
    "62 f4 fc 18 01 d9",  # APX: add %rbx, %rcx, %rax
    "62 f2 7d 48 ff 44 24 01",  # No instruction has this opcode in map 2, where none has an immediate.
])
def test_an_unknown_instruction_costs_only_itself(tmp_path, store, code):
    lines = [".byte " + ",".join(f"0x{byte}" for byte in code.split()), "imul %rdi, %rax"]
    first, *others = listing_of(lines, tmp_path, store)
    assert first["bytes"].replace(" ", "") == code.replace(" ", "")
    assert [each["text"].split()[0] for each in others] == ["imul", "ret"]


def test_recent_arm_extensions_are_listed(tmp_path, store):
    lines = ["ldaddal x0, x1, [x2]", "paciasp", "bti c", "ptrue p0.b", "ld1w {z0.s}, p0/z, [x0]",
             "irg x0, x1",
             "bfdot v0.4s, v1.8h, v2.8h", "smmla v0.4s, v1.16b, v2.16b", "histcnt z0.s, p0/z, z1.s, z2.s",
             "smstart", "fmopa za0.s, p0/m, p0/m, z0.s, z1.s", "ld64b x0, [x1]", ".inst 0xffffffff", "ret"]
    (tmp_path / "arm.s").write_text("\n".join([".arch armv9.2-a+sme+memtag+ls64", *lines, ""]))
    run("aarch64-linux-gnu-as", tmp_path / "arm.s", "-o", tmp_path / "arm.o")
    run("aarch64-linux-gnu-ld", "-shared", "--build-id", tmp_path / "arm.o", "-o", tmp_path / "arm.so")
    sections = run("readelf", "-nSW", tmp_path / "arm.so").stdout
    start = int(re.search(r"\.text +PROGBITS +\w+ (\w+)", sections)[1], 16)
    identity = "build-id:" + re.search(r"Build ID: (\w+)", sections)[1]
    code = Code(SPIN, "arm.so", start, 4 * len(lines), start, identity=identity,
                path=str(tmp_path / "arm.so"))
    make_store(store, [Samples([code])])
    listed = [each["text"] for each in annotation(store)["instructions"]]
    assert "cannot decode" in listed.pop(lines.index(".inst 0xffffffff"))
    assert [text.split()[0] for text in listed] == [line.split()[0] for line in lines if line[0] != "."]


def test_rolled_up_history_says_that_it_has_no_addresses():
    result = annotation(ROOT / "tests/fixtures/store-1", "--run", "1", function="parse")
    samples = sum(event["samples"] for event in result["events"])
    assert samples > 0 and result["instructions"] == []
    assert any(
        f"{samples} of the function's {samples} samples are in rolled-up" in line
        for line in result["warnings"]
    )


def test_one_name_in_several_places(program, store):
    code = codes_of(program)[0]
    others = [
        replace(code, module="libother.so"),
        replace(code, identity="build-id:abcdef"),
        replace(code, start=16),
    ]
    make_store(store, [Samples([each], 9 - number) for number, each in enumerate([code, *others])])
    result = annotation(store)
    assert [other["samples"] for other in result["others"]] == [8, 7, 6]
    assert result["events"][0]["samples"] == 9
    flags = [other["flags"].split() for other in result["others"]]
    assert annotation(store, *flags[0])["events"][0]["samples"] == 8
    assert_one_line(pmcctl("annotate", SPIN, "--dir", store, *flags[1], status=1), "build-id:abcdef")
    assert annotation(store, *flags[2])["events"][0]["samples"] == 6
    assert annotation(store, "--module", "nested", function="work::spin [0x10]")["events"][0]["samples"] == 6
    assert_one_line(pmcctl("annotate", "work::spun", "--dir", store, status=1), "did you mean work::spin")


@pytest.mark.parametrize("kind, words", [("kernel", "the kernel rewrites"), ("jit", "JIT code is gone")])
def test_code_in_no_file_shows_its_offsets(store, kind, words):
    make_store(store, [Samples([Code("a\x1b\nb", f"[{kind}]", 256, 64, 256 + 20, kind)], 4)])
    text = pmcctl("annotate", "a*", "--dir", store).stdout
    assert words in " ".join(text.split()) and text.endswith(" 100.0  +0x14\n") and "\x1b" not in text
    assert annotation(store, function="a*")["function"] == "a\x1b\nb"


def test_lines_reach_the_exports(program, store):
    codes, places = codes_of(program), addr2line(program)
    code, calls = max(zip(codes, places), key=lambda pair: len(pair[1]))
    make_store(store, [Samples([code], 3)])
    folded = pmcctl("export", "--dir", store, "--format", "folded", "--by", "line").stdout
    assert folded == ";".join(f"{name} nested.cpp:{line}" for name, _, line in reversed(calls)) + " 3000\n"
    pmcctl("export", "--dir", store, "--by", "line", "-o", store / "lines.pprof")
    raw = run("go", "tool", "pprof", "-raw", "-symbolize=none", store / "lines.pprof").stdout
    assert re.findall(r"(work::.*\)) (/[^\s:]+):(\d+)", raw) == [
        (name, path, str(line)) for name, path, line in calls
    ]


def test_a_real_run(built, store):
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--", built, 100)
    result = annotation(store)
    loop = {
        number
        for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
        if re.search(r"stir|value \*=|asm", line)
    }
    in_loop = sum(line["samples"][0] for line in result["lines"] if line["line"] in loop)
    assert in_loop > 0.9 * result["events"][0]["samples"] > 20
