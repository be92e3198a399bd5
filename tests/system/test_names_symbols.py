# SPDX-License-Identifier: GPL-2.0-or-later
"""Names from every kind of executable, debug file and language."""

import csv
import io
import os
import socket
import urllib.request

import bounds
import pytest
from naming import (address_of, assert_spent, build, build_id_path, functions, hottest, need, record,
                    unnamed_reason)
from product import PMCCTL, pmcctl, report, run, samples_by, wait_until

LINKERS = ["bfd", "gold", "lld", "mold"]


def special(folder, *flags):
    library = folder / "callee.so"
    build(library, "-shared", "-fPIC", "-fno-toplevel-reorder", *flags, source="callee.c")
    return build(folder / "special", library, *flags, source="special.c")


def split(program):
    """Strips the program, and returns its debug file."""
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    return debug


@pytest.mark.parametrize("linker", LINKERS)
def test_layouts(tmp_path, linker):
    need(f"ld.{linker}")
    narrow = "-m32 -idirafter /usr/include/x86_64-linux-gnu"  # The kernel's headers serve both widths.
    layouts = ["-pie", "-no-pie", "-static", narrow, f"{narrow} -static", "-Wl,-z,max-page-size=0x200000",
               "-no-pie -DSECTION -Wl,--section-start=.far=0x10000000"]
    for number, flags in enumerate(layouts):
        build(tmp_path / f"p{number}", f"-fuse-ld={linker}", *flags.split())
    store, _ = record(tmp_path, "for program in p?; do ./$program 100; done")
    for number in range(len(layouts)):
        assert_spent(store, {"a": 100}, "--module", f"p{number}")


@pytest.mark.parametrize("flags", [f"-fuse-ld={linker} -m{bits}" for linker in LINKERS for bits in (64, 32)]
                         + ["-fcf-protection -Wl,-z,ibtplt", "-Wl,-z,now"])
def test_plt_stubs(tmp_path, flags):
    special(tmp_path, *flags.split())
    # The timer that ends the program is looked at only in the kernel's ticks, and may be two of them late.
    assert_spent(record(tmp_path, "./special plt")[0], {"callee@plt": 200}, overrun=20)


def test_vdso_and_labels(tmp_path):
    special(tmp_path)
    assert hottest(record(tmp_path, "./special vdso")[0], "module") == "[vdso]"
    assert_spent(record(tmp_path, "./special label")[0], {"bare_label": 200})


def test_hidden_code_after_a_sizeless_export_is_named_later(tmp_path):
    special(tmp_path)
    starts = [address_of(tmp_path / "callee.so", name) for name in ("first_hidden", "second_hidden")]
    debug = split(tmp_path / "callee.so")
    store, _ = record(tmp_path, "./special hidden")
    assert_spent(store, {"sizeless_export": 0} | {f"callee.so+{start:#x}": 200 for start in starts})
    assert "install its debug symbols" in unnamed_reason(store, "callee.so")
    debug.rename(build_id_path(tmp_path / "tree", debug))
    assert_spent(store, {"first_hidden": 200, "second_hidden": 200}, "--debug-dir", tmp_path / "tree")


@pytest.mark.parametrize("flags", ["-no-pie", "-fuse-ld=lld"])
def test_a_debug_file_names_old_history_without_the_program(tmp_path, flags):
    debug = split(build(tmp_path / "A", flags))
    store, _ = record(tmp_path, "./A 200; rm A")
    assert "a" not in functions(store)
    debug.rename(build_id_path(tmp_path / "tree", debug))
    assert_spent(store, {"a": 200}, "--debug-dir", tmp_path / "tree")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("packing", ["none", "zlib", "zstd"])
def test_debug_links(tmp_path, build_id, packing):
    for name in "AB":
        debug = split(build(tmp_path / name, "-g", f"-Wl,--build-id={build_id}", hot=name.lower()))
        run("objcopy", f"--compress-debug-sections={packing}", debug)
        run("objcopy", f"--add-gnu-debuglink={debug}", tmp_path / name)
    store, _ = record(tmp_path, "cp A.debug B.debug; ./A 150; ./B 150")
    (tmp_path / "A.debug").unlink()
    assert_spent(store, {"a": 150}, "--module", "A")
    assert hottest(store, "function", "--module", "B").startswith("B+0x")
    assert "B.debug is not from this build" in unnamed_reason(store, "B")


@pytest.mark.parametrize("packing", ["zlib", "zstd"])
def test_bounds_from_compressed_debug_frames(tmp_path, packing):
    program = build(tmp_path / "A", "-g", "-fno-asynchronous-unwind-tables")
    start = address_of(program, "a")
    run("objcopy", "--strip-all", "--keep-section=.debug_frame", program)
    run("objcopy", f"--compress-debug-sections={packing}", program)
    assert_spent(record(tmp_path, "./A 150")[0], {f"A+{start:#x}": 150})


@pytest.mark.parametrize("kind", ["symlink", "fifo"])
def test_a_debug_link_leads_through_no_symlink_and_into_no_fifo(tmp_path, kind):
    debug = split(build(tmp_path / "A"))
    run("objcopy", f"--add-gnu-debuglink={debug}", tmp_path / "A")
    debug.rename(tmp_path / "secret")
    debug.symlink_to("secret") if kind == "symlink" else os.mkfifo(debug)
    assert hottest(record(tmp_path, "./A 150")[0]).startswith("A+0x")


def test_build_id_tree_and_mini_debug_info(tmp_path):
    debug = split(build(tmp_path / "A"))
    debug.rename(build_id_path(tmp_path / "tree", debug))
    run("xz", split(build(tmp_path / "B", hot="b")))
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/B.debug.xz", tmp_path / "B")
    store, _ = record(tmp_path, "./A 150; ./B 150", "--debug-dir", tmp_path / "tree")
    assert_spent(store, {"a": 150, "b": 150})


def test_debuginfod_only_if_configured(tmp_path, private_network, spawn):
    (tmp_path / "served").mkdir()
    debug = split(build(tmp_path / "A", "-g")).rename(tmp_path / "served/A.debug")
    digits = "".join(build_id_path(tmp_path / "unused", debug).with_suffix("").parts[-2:])
    with socket.create_server(("127.0.0.1", 0)) as spare:
        url = f"http://127.0.0.1:{spare.getsockname()[1]}"
    spawn(need("debuginfod"), "-p", url.split(":")[2], "-d", ":memory:", "-F", tmp_path / "served")

    def served():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{url}/buildid/{digits}/debuginfo").read()
        except OSError:
            return None

    wait_until(served)
    assert "a" not in functions(record(tmp_path, "./A 150")[0])
    settings = {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": url,
                "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
    assert_spent(record(tmp_path, "./A 150", env=settings)[0], {"a": 150})


def test_cpp_names_are_whole_in_json_and_short_in_tables(tmp_path):
    (tmp_path / "a.cpp").write_text("""#include <map>
        namespace shop { template <class T> struct Basket { [[gnu::noipa]] void total(const T&) const {
            for (volatile int i = 0; i < 200000000; i = i + 1) {} } }; }
        int main() { shop::Basket<std::map<int, long>>().total({}); }""")
    run("g++", "-O1", "a.cpp", cwd=tmp_path)
    store, _ = record(tmp_path, "./a.out")
    listed = run("nm", "-C", tmp_path / "a.out").stdout.splitlines()
    assert hottest(store) == next(line[19:] for line in listed if "Basket" in line)
    assert "Basket<..>::total(..)" in pmcctl("report", "--dir", store, "--by", "function").stdout


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(tmp_path, flags):
    (tmp_path / "shop.rs").write_text("""mod basket { #[inline(never)] pub fn total() {
        let mut n = 0u64; while n < 200_000_000 { unsafe { n = std::ptr::read_volatile(&n) + 1 } } } }
        fn main() { basket::total() }""")
    run(need("rustc"), "-O", "-Cprefer-dynamic", *flags, "shop.rs", cwd=tmp_path)
    assert hottest(record(tmp_path, "./shop")[0]) == "shop::basket::total"


def test_go_with_and_without_symbols(tmp_path):
    (tmp_path / "shop.go").write_text("package main\ntype Basket struct{ n int }\n//go:noinline\n"
                                      "func (b *Basket) Total() { for b.n < 300000000 { b.n++ } }\n"
                                      "func main() { new(Basket).Total() }\n")
    settings = {"PATH": "/usr/bin", "GOCACHE": str(tmp_path / "cache"), "GOPATH": str(tmp_path / "go"),
                "GOPROXY": "off"}
    for flags in ("", "-s -w"):
        run(need("go"), "build", "-ldflags", flags, "shop.go", cwd=tmp_path, env=settings)
        assert hottest(record(tmp_path, "./shop")[0]) == "main.(*Basket).Total"


ODD = ["two words", 'q"uo,te', "new\nline", "semi;colon", "\x1b[31mred", "=1+1", "a" * 14 + "\u00e9"]


def test_odd_text_stays_text_in_every_format(tmp_path):
    for name in ODD:
        stand_in = "z" * len(name.encode())
        program = build(tmp_path / name, hot=stand_in)
        program.write_bytes(program.read_bytes().replace(f"{stand_in}\0".encode(), f"{name}\0".encode()))
    settings = os.environ | {f"N{number}": name for number, name in enumerate(ODD)}
    store, _ = record(tmp_path, "; ".join(f'"./$N{number}" 100' for number in range(len(ODD))), env=settings)

    assert_spent(store, dict.fromkeys(ODD, 100))
    assert set(ODD) <= set(samples_by(store, "module"))
    assert set(ODD[:-1]) | {"a" * 14 + "\\xc3"} <= set(samples_by(store, "process"))
    total = report(store)["events"][0]["samples"]
    keys = ["--dir", store, "--by", "process,module,function", "--limit", "0"]
    text, table = (pmcctl("report", *keys, "--format", form).stdout for form in ("text", "csv"))
    rows = list(csv.DictReader(io.StringIO(table)))
    assert sum(int(row["samples"]) for row in rows) == total
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    folded = pmcctl("export", "--dir", store, "--format", "folded").stdout
    assert all(line.rsplit(" ", 1)[1].isdigit() for line in folded.splitlines())
    assert "semi;colon" not in folded
    for output in (text, table, folded):
        assert "\x1b" not in output and "new\nline" not in output


def test_work_in_step_with_the_sampler(tmp_path, root):
    build(tmp_path / "in_step", source="in_step.c")
    found = functions(record(tmp_path, "./in_step 4000", "-a", frequency=1000)[0], "--process", "in_step")
    samples = found["a"] + found["b"]
    assert found["a"] / samples == bounds.share(0.2, samples)


def test_a_large_program_is_named_where_var_tmp_is_read_only(tmp_path, root):
    name = "f" * 4200 + r"\@"  # Together 40 MiB, which is more than is kept in memory.
    (tmp_path / "names.s").write_text(
        f".macro filler\n.type {name}, @function\n{name}: ret\n.size {name}, 1\n"
        '.endm\n.rept 10000\nfiller\n.endr\n.section .note.GNU-stack, ""\n')
    build(tmp_path / "A", tmp_path / "names.s")
    run("unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o ro none /var/tmp; exec "$@"', "-",
        PMCCTL, "record", "-e", "cpu-clock", "-o", "store", "--", "./A", 100, cwd=tmp_path)
    (tmp_path / "A").unlink()  # So that the report cannot name it afterwards.
    assert "a" in functions(tmp_path / "store")
