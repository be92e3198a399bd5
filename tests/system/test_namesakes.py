# SPDX-License-Identifier: GPL-2.0-or-later
"""Functions, source files and modules that share a name are never taken for each other."""

import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest
from made_up import Code, Samples, make_store
from product import assert_one_line, pmcctl, report, run, samples_by
from programs import compile_c, functions_named

PART = """\
#include "../shared.h"
static int step(void) {{ return {}; }}
int {}(void) {{ return step() + one(); }}
"""
FILES = {
    "shared.h": "static int one(void) { return 1; }\n",
    "main.c": "int net(void), disk(void);\nint main(void) { return net() + disk(); }\n",
    "net/util.c": PART.format(25, "net"),
    "disk/util.c": PART.format(75, "disk"),
}


def sample_steps(folder, *flags):
    """The step() of net/util.c gets 25 samples and that of disk/util.c 75, both right below main."""
    program = compile_c(folder / "src", FILES, flags=flags)
    [main] = functions_named(program, "main")
    net, disk = functions_named(program, "step")
    return make_store(folder / "store", [Samples([main, net], 25), Samples([main, disk], 75)]), net, disk


@pytest.fixture(scope="module", params=["-gdwarf-4", "-gdwarf-5"])
def steps(tmp_path_factory, request):
    return sample_steps(tmp_path_factory.mktemp("steps"), request.param)[0]


def folded(store, *flags):
    lines = pmcctl("export", "--dir", store, "--format", "folded", "--hits", *flags).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def tree(store, *flags):
    rows = report(store, *flags)["events"][0]["rows"]
    return [(row["depth"], row["module"], row["function"], row["inclusive_samples"]) for row in rows]


def pprof_flat(store, *words, flags=()):
    pmcctl("export", "--dir", store, "-o", store.parent / "out.pprof", *flags)
    text = run("go", "tool", "pprof", "-top", "-sample_index=0", *words, store.parent / "out.pprof").stdout
    return +Counter({name: int(flat) for flat, name in re.findall(r"^ *(\d+) .*%  (.*)", text, re.M)})


def test_rows_by_line(steps):
    assert samples_by(steps, "line") == {"net/util.c:2": 25, "disk/util.c:2": 75}


def test_trees_and_exports(steps):
    names = {"step [net/util.c]": 25, "step [disk/util.c]": 75}
    assert folded(steps) == {f"app;main;{name}": count for name, count in names.items()}
    assert pprof_flat(steps) == names
    assert {name: count for depth, _, name, count in tree(steps, "--tree") if depth == 1} == names
    callers = tree(steps, "--callers", "step [net/util.c]")
    assert callers == [(0, "app", "step [net/util.c]", 25), (1, "app", "main", 25)]
    listing = pmcctl("annotate", "step [net/util.c]", "--dir", steps).stdout
    assert "net/util.c:2  static int step(void) { return 25; }" in listing
    assert_one_line(pmcctl("annotate", "step [other.c]", "--dir", steps, status=1), "in brackets")
    page = pmcctl("export", "--dir", steps, "--format", "html").stdout
    assert all(f'["{name}","app","program"]' in page for name in names)


def test_exports_by_line(steps):
    files = {"net/util.c": 25, "disk/util.c": 75}
    assert folded(steps, "--by", "line") == {f"main main.c:2;step {name}:2": n for name, n in files.items()}
    by_file = pprof_flat(steps, "-files", flags=["--by", "line"])
    assert by_file == {f"{steps.parent}/src/{name}": count for name, count in files.items()}


def test_without_lines_the_start_tells_them_apart(tmp_path):
    store, net, disk = sample_steps(tmp_path, "-g0")
    assert folded(store) == {f"app;main;step [{net.start:#x}]": 25, f"app;main;step [{disk.start:#x}]": 75}


def test_one_header_by_two_ways_is_one_file(tmp_path, store):
    copies = functions_named(compile_c(tmp_path, FILES), "one")
    make_store(store, [Samples([copy], 2) for copy in copies])
    assert samples_by(store, "file") == {f"{tmp_path}/shared.h": 4}
    assert samples_by(store, "line") == {"shared.h:1": 4}


def test_the_search_for_source_takes_no_namesake(tmp_path):
    store, net, _ = sample_steps(tmp_path, "-g")
    moved = (tmp_path / "src/net").rename(tmp_path / "net")

    def source(*folders):
        flags = [word for folder in folders for word in ("--source-dir", folder)]
        flags += ["--start", net.start, "--dir", store, "--format", "json"]
        text = pmcctl("annotate", "step", *flags).stdout
        return json.loads(text)["lines"][0]["source"]

    assert source(tmp_path / "src/disk") is None
    assert source(tmp_path / "src/disk", moved) == source(tmp_path) == "static int step(void) { return 25; }"


def test_builds_of_one_file_merge_and_other_files_do_not(store):
    old = Code("work", start=64, identity="build-id:01", path="/a/app")
    rebuilt = replace(old, start=96, identity="build-id:02")
    other = replace(old, identity="build-id:03", path="/b/app")
    make_store(store, [Samples([old], 1), Samples([other], 8)], [Samples([rebuilt], 2), Samples([old], 4)])
    assert tree(store, "--tree") == [(0, "/b/app", "work", 8), (0, "/a/app", "work", 7)]
    assert folded(store) == {"app;work [/a/app]": 7, "app;work [/b/app]": 8}
    assert folded(store, "--by", "module") == {"/a/app": 7, "/b/app": 8}


def test_random_stacks_of_three_builds_add_up_to_one_tree(store):
    dice = random.Random(11)
    stacks = ["".join(dice.sample("abcde", dice.randint(1, 5))) for _ in range(200)]

    def in_some_build(stack):
        build = dice.randrange(3)
        place = dict(identity=f"build-id:0{build}", path="/bin/app")
        return Samples([Code(name, start=ord(name) + build, **place) for name in stack])

    make_store(store, [in_some_build(stack) for stack in stacks])
    assert folded(store, "--by", "function") == Counter(";".join(stack) for stack in stacks)
    names, found = {None: ""}, []
    for row in report(store, "--tree")["events"][0]["rows"]:
        names[row["node"]] = names[row["parent"]] + row["function"]
        found.append((names[row["node"]], row["samples"], row["inclusive_samples"]))
    paths = Counter(stack[:end] for stack in stacks for end in range(1, len(stack) + 1))
    assert sorted(found) == sorted((path, stacks.count(path), count) for path, count in paths.items())


def test_formats_without_modules_name_them_where_one_process_needs_it(store):
    def code(name, module):
        return Code(name, module, identity="build-id:" + module.encode().hex())

    main = code("main", "app")
    samples = [Samples([main, code("init", name)], n) for name, n in [("app", 1), ("a.so", 2), ("b.so", 4)]]
    make_store(store, [*samples, Samples([code("main", "tool")], 8, process="tool")])
    inits = {"init": 1, "init [a.so]": 2, "init [b.so]": 4}
    assert folded(store) == {f"app;main;{name}": count for name, count in inits.items()} | {"tool;main": 8}
    assert pprof_flat(store) == inits | {"main": 8}


def test_generated_code_that_moved_is_one_function(store):
    first = Code("Cart.total", "[jit]", 64, kind="jit")
    make_store(store, [Samples([first], 1), Samples([replace(first, start=640)], 2)])
    assert folded(store) == {"app;Cart.total": 3}


def test_a_row_counts_a_sample_once_whichever_builds_are_in_its_stack(store):
    """Both builds have `a` and `b` once, so those are one row each. One has two `c`, which stay apart."""
    rows = {Code(name, start=start, identity=f"build-id:0{build}", path=f"/{build}/app"): label
            for name, start, build, label in [
                ("a", 16, 1, "a"), ("a", 32, 2, "a"), ("b", 48, 1, "b"), ("b", 48, 2, "b"),
                ("c", 64, 1, "c [0x40]"), ("c", 80, 1, "c [0x50]"), ("c", 96, 2, "c"), ("c", 96, 3, "c")]}
    dice = random.Random(3)
    stacks = [dice.choices(list(rows), k=dice.randint(1, 7)) for _ in range(300)]
    make_store(store, [Samples(stack) for stack in stacks])
    found = report(store, "--by", "function")["events"][0]["rows"]
    assert {row["function"]: row["inclusive_samples"] for row in found} == Counter(
        label for stack in stacks for label in {rows[code] for code in stack})
