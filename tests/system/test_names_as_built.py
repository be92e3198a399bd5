# SPDX-License-Identifier: GPL-2.0-or-later
"""Names and lines of programs that linkers, build systems and loaders have treated in unusual ways."""

import zipfile
from subprocess import PIPE

import pytest
from naming import address_of, assert_spent, build, hottest, need, record
from product import pmcctl, run, samples_by

ONE_ID = "-Wl,--build-id=0x" + "c3" * 20
LOOP = "for (volatile long turn = 0; turn < 100000000; turn = turn + 1) {}"
INLINING = f"""static inline __attribute__((always_inline)) void inlined(void) {{
  {LOOP}
}}
__attribute__((noinline)) void a(void) {{ inlined(); }}
int main(void) {{ a(); }}
"""


def compile_text(folder, name, text, *command):
    (folder / name).write_text(text)
    run(*command, name, "-o", "program", cwd=folder)


def assert_inlined_at_line_2(folder, program="./program"):
    store, _ = record(folder, program)
    assert hottest(store, "inlined") == "inlined"
    assert hottest(store, "line").endswith("source.c:2")


@pytest.mark.parametrize("order", ["1 2", "2 1"])
@pytest.mark.parametrize("stripped", [False, True])
def test_two_builds_with_one_id(tmp_path, order, stripped):
    build(tmp_path / "p1", ONE_ID, "-g", hot="a")
    build(tmp_path / "p2", ONE_ID, "-g", hot="b")
    if stripped:
        run("strip", tmp_path / "p2")
    store, _ = record(tmp_path, f"for n in {order}; do ./p$n 200; done")
    assert_spent(store, {"a": 200}, "--process", "p1")
    if stripped:
        assert hottest(store, "function", "--process", "p2").startswith("p2+0x")
        assert "spin.c" not in str(samples_by(store, "line", "--process", "p2"))
    else:
        assert_spent(store, {"b": 200, "a": 0}, "--process", "p2")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_lines_of_discarded_functions(tmp_path, linker):
    unused = "void unused(void) {\n" + '__asm__ volatile("nop; nop; nop");\n' * 5000 + "}\n"
    compile_text(tmp_path, "source.c", INLINING + unused, "gcc", "-O1", "-g", "-ffunction-sections",
                 "-Wl,--gc-sections", f"-fuse-ld={linker}")
    store, _ = record(tmp_path, "./program")
    assert {line.split("/")[-1] for line in samples_by(store, "line", "--function", "a")} <= {
        "source.c:2", "source.c:4"}


def test_split_dwarf_in_a_package(tmp_path):
    (tmp_path / "other.c").write_text("int other(int x) { return x * x; }")
    compile_text(tmp_path, "source.c", INLINING, "gcc", "-O1", "-gdwarf-4", "-gsplit-dwarf", "other.c")
    run("sh", "-ec", "dwp -e program -o program.dwp; rm *.dwo", cwd=tmp_path)
    assert_inlined_at_line_2(tmp_path)


@pytest.mark.parametrize("packing", ["none", "zlib", "zlib-gnu", "zstd"])
def test_shared_dwarf_behind_a_relative_link(tmp_path, packing):
    compile_text(tmp_path, "source.c", INLINING, "gcc", "-O1", "-g")
    run("sh", "-ec", f"""
        mkdir bin shared; cp program bin/one; cp program bin/two
        dwz -r -m shared/common bin/one bin/two
        for file in shared/common bin/one; do objcopy --compress-debug-sections={packing} $file; done""",
        cwd=tmp_path)
    assert b"../shared/common\0" in (tmp_path / "bin/one").read_bytes()
    assert_inlined_at_line_2(tmp_path, "bin/one")


def test_a_library_inside_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("before", "wanted", "after"):
            text = f"void {name}(void) {{ for (volatile int turn = 0; turn < 100000; turn = turn + 1) {{}} }}"
            compile_text(tmp_path, "source.c", text, "gcc", "-O1", "-shared", "-fPIC")
            member = zipfile.ZipInfo(f"{name}.so")
            header_end = archive.fp.tell() + 30 + len(member.filename) + 4
            padding = -header_end % 4096
            member.extra = b"\xfe\xca" + padding.to_bytes(2, "little") + bytes(padding)
            if name == "wanted":
                place = f"{header_end + padding} {address_of(tmp_path / 'program', name)}"
            archive.writestr(member, (tmp_path / "program").read_bytes())
    build(tmp_path / "placed", source="placed.c")
    assert_spent(record(tmp_path, f"./placed archive all.zip {place}")[0],
                 {"wanted": 300, "before": 0, "after": 0})


@pytest.mark.parametrize("how", ["huge", "crowded 60000"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_code_that_was_moved_or_is_among_many_mappings(tmp_path, store, start_daemon, spawn, how, when):
    def sample():
        start_daemon(store, "-e", "cpu-clock", "-F", 4000, "--stacks", "none", "--start")

    program = build(tmp_path / "placed", "-no-pie", source="placed.c")
    if when == "during":
        sample()
    process = spawn(program, *how.split(), stdin=PIPE, stdout=PIPE)
    assert process.stdout.readline() == b"ready\n"
    if when == "before":
        sample()
    process.communicate()
    pmcctl("shutdown", "--dir", store)
    assert_spent(store, {"a": 300}, "--pid", process.pid, "--module", "placed")


def test_a_library_that_moves_its_code_while_it_is_sampled(tmp_path):
    build(tmp_path / "libplaced.so", "-shared", "-fPIC", "-Wl,-z,max-page-size=0x200000", source="placed.c")
    run("gcc", "-o", tmp_path / "empty", tmp_path / "libplaced.so")  # The library has main().
    store, _ = record(tmp_path, "sleep 0.3 | ./empty huge")
    assert_spent(store, {"a": 300}, "--module", "libplaced.so")


def test_a_long_cxx_name(tmp_path):
    types = [f"type_number_{number}_of_a_long_list" for number in range(100)]
    compile_text(tmp_path, "source.cc", "".join(f"struct {name} {{}};" for name in types) + f"""
        template <class...> __attribute__((noinline)) void a() {{ {LOOP} }}
        int main() {{ a<{", ".join(types)}>(); }}""", "g++", "-O1")
    assert f"a<{', '.join(types)}>" in hottest(record(tmp_path, "./program")[0])


def test_d(tmp_path):
    compile_text(tmp_path, "shop.d", """module shop;
        struct Basket { static long total(long n) { long x = 1; while (n--) x = x * x + n; return x; } }
        int main() { return Basket.total(50_000_000) == 1; }""", need("gdc"))
    assert hottest(record(tmp_path, "./program || true")[0]).startswith("shop.Basket.total")


def test_ocaml(tmp_path):
    compile_text(tmp_path, "shop.ml", """let rec total n x = if n = 0 then x else total (n - 1) (x * x + n)
        let () = print_int (total 200_000_000 1)""", need("ocamlopt"))
    assert hottest(record(tmp_path, "./program")[0]).startswith("Shop.total")


def test_functions_that_were_folded_into_one(tmp_path):
    bodies = "".join(f"__attribute__((noipa)) void {name}(void) {{ {LOOP} }}\n" for name in ("one", "two"))
    compile_text(tmp_path, "source.c", bodies + "int main(int n, char** _) { (n > 1 ? one : two)(); }", "gcc",
                 "-O1", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
    assert address_of(tmp_path / "program", "one") == address_of(tmp_path / "program", "two")
    assert hottest(record(tmp_path, "./program")[0]) in ("one [or identical]", "two [or identical]")
