# SPDX-License-Identifier: GPL-2.0-or-later
"""Totals, callers, callees and trees, on stacks that are known by construction."""

import csv
import io
import random
import re

import pytest
from made_up import ODD_NAMES, Code, Samples, calls_store, make_store, odd_store
from product import PMCCTL, assert_one_line, pmcctl, report, run


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return calls_store(tmp_path_factory.mktemp("calls"))


def figures(store, *flags, key="function"):
    rows = report(store, *flags)["events"][0]["rows"]
    return {row[key]: (row["samples"], row["inclusive_samples"]) for row in rows}


def paths(store, *flags):
    """Each row's own and inclusive samples, by its path from the top of the tree."""
    names, found = {None: ""}, {}
    for row in report(store, *flags)["events"][0]["rows"]:
        names[row["node"]] = f"{names[row['parent']]} {row['function']}".strip()
        found[names[row["node"]]] = (row["samples"], row["inclusive_samples"])
    return found


def test_a_function_has_self_and_total_and_recursion_counts_once(calls):
    assert figures(calls, "--by", "function") == {
        "memcpy": (50, 50),
        "walk": (17, 37),
        "odd": (15, 15),
        "parse": (10, 40),
        "poll": (8, 8),
        "main": (0, 80),
        "even": (0, 15),
    }
    assert figures(calls, key="module") == {"app": (50, 100), "libc.so": (50, 50)}
    assert list(figures(calls, "--by", "function", "--sort", "total"))[:3] == ["main", "memcpy", "parse"]


def test_the_usual_keys_stay_the_self_figures(calls):
    cycles, misses = report(calls, "--by", "function")["events"]
    parse = next(row for row in cycles["rows"] if row["function"] == "parse")
    assert (parse["total"], parse["share"], parse["per_second"]) == (10000, 0.1, 10000)
    assert (parse["inclusive_total"], parse["inclusive_share"], parse["inclusive_per_second"]) == (
        40000,
        0.4,
        40000,
    )
    assert [(row["function"], row["inclusive_total"]) for row in misses["rows"]] == [
        ("parse", 70),
        ("main", 70),
    ]


def test_a_filter_chooses_samples_and_rows(calls):
    assert figures(calls, "--function", "memcpy", "--by", "function") == {"memcpy": (50, 50)}
    assert figures(calls, "--zoom", "app")["main"] == (0, 30)


def test_the_head_gives_the_share_of_whole_stacks(calls):
    assert report(calls)["events"][0]["stacks"] == {
        "samples": 92,
        "truncated": 12,
        "whole_share": pytest.approx(80 / 92),
    }
    assert (
        "87.0% of 92 stacks whole, 12 [truncated]; 8 samples without one"
        in pmcctl("report", "-d", calls).stdout
    )


def test_the_tree(calls):
    assert list(paths(calls, "--tree").items()) == [
        ("main", (0, 80)),
        ("main parse", (10, 40)),
        ("main parse memcpy", (30, 30)),
        ("main walk", (5, 25)),
        ("main walk memcpy", (20, 20)),
        ("main even", (0, 15)),
        ("main even odd", (0, 15)),
        ("main even odd even", (0, 15)),
        ("main even odd even odd", (15, 15)),
        ("[truncated]", (0, 12)),
        ("[truncated] walk", (12, 12)),
        ("[no stack]", (0, 8)),
        ("[no stack] poll", (8, 8)),
    ]
    assert paths(calls, "--tree", "--depth", "0", "--by", "process") == {"app": (0, 92), "other": (0, 8)}
    assert list(paths(calls, "--tree", "--by", "module", "--process", "app"))[:2] == ["app", "app libc.so"]


def test_callers_and_callees(calls):
    assert paths(calls, "--callers", "walk") == {
        "walk": (17, 37),
        "walk main": (5, 25),
        "walk [truncated]": (12, 12),
    }
    assert paths(calls, "--callers", "memcpy", "--depth", "1") == {
        "memcpy": (50, 50),
        "memcpy parse": (30, 30),
        "memcpy walk": (20, 20),
    }
    assert paths(calls, "--callees", "walk") == {"walk": (17, 37), "walk memcpy": (20, 20)}
    assert paths(calls, "--callees", "odd") == {"odd": (0, 15), "odd even": (0, 15), "odd even odd": (15, 15)}


def test_a_function_is_found_whatever_the_frames_are(calls):
    assert paths(calls, "--callees", "parse", "--by", "module") == {"app": (10, 40), "app libc.so": (30, 30)}
    assert paths(calls, "--callers", "memcpy", "--by", "module") == {
        "libc.so": (50, 50),
        "libc.so app": (50, 50),
    }
    assert paths(calls, "--callers", "parse", "--by", "module") == {"app": (10, 40)}
    assert paths(calls, "--callees", "parse", "--by", "process", "--depth", "1") == {
        "app": (0, 40),
        "app parse": (10, 40),
        "app parse memcpy": (30, 30),
    }
    assert paths(calls, "--callees", "walk", "--module", "libc.so") == {
        "walk": (0, 20),
        "walk memcpy": (20, 20),
    }
    for key in ("address", "line", "file", "build", "thread", "container,module", "mode"):
        for view in ("--callers", "--callees"):
            assert next(iter(paths(calls, view, "parse", "--by", key).values()))[1] == 40, (view, key)
    missed = pmcctl("report", "-d", calls, "--callees", "even", "--module", "libc.so", status=1)
    assert_one_line(missed, "no sample that passes --module libc.so")


def test_a_shallow_tree_needs_no_room_for_deep_stacks(store):
    if b"__asan_init" in PMCCTL.read_bytes():
        pytest.skip("the sanitizer reserves terabytes")
    dice = random.Random(3)
    codes = [Code(f"f{number}") for number in range(50)]
    make_store(store, *([Samples(dice.choices(codes, k=100)) for _ in range(50)] for _ in range(30)))

    def with_memory(mebibytes, *flags, **options):
        words = ["report", "-d", store, "--tree", "--format", "csv", *flags]
        return run("prlimit", f"--data={mebibytes << 20}", PMCCTL, *words, **options)

    assert len(with_memory(12, "--depth", "0").stdout.splitlines()) == 1 + len(codes)
    assert_one_line(with_memory(12, status=1), "out of memory", "--depth")


def test_the_tree_as_text_and_csv(calls):
    text = pmcctl("report", "-d", calls, "--callees", "main", "-e", "cycles", "--limit", "5").stdout
    assert text.split("\nHow it was sampled")[0].endswith(
        "  Total   Self  Module   Function, then its callees\n"
        "  80.0%      -  app      main\n"
        "  40.0%  10.0%  app      |- parse\n"
        "  30.0%  30.0%  libc.so  |  memcpy\n"
        "  25.0%   5.0%  app      `- walk (3 deep)\n"
        "  20.0%  20.0%  libc.so     memcpy\n"
        "  and 4 smaller rows; --limit 0 lists all\n"
    )
    rows = csv.DictReader(
        io.StringIO(pmcctl("report", "-d", calls, "--callers", "parse", "--format", "csv").stdout)
    )
    assert [(row["event"], row["depth"], row["function"], row["inclusive_total"]) for row in rows] == [
        ("cycles", "0", "parse", "40000"),
        ("cycles", "1", "main", "40000"),
        ("dcache-miss", "0", "parse", "70"),
        ("dcache-miss", "1", "main", "70"),
    ]


def test_totals_of_random_stacks(store):
    dice = random.Random(7)
    stacks = [dice.choices("abcdef", k=dice.randint(1, 12)) for _ in range(300)]
    make_store(store, *([Samples(" ".join(stack)) for stack in stacks[part::3]] for part in range(3)))
    table = figures(store, "--by", "function")
    for name in "abcdef":
        own, inclusive = sum(stack[-1] == name for stack in stacks), sum(name in stack for stack in stacks)
        assert table[name] == paths(store, "--callers", name)[name] == (own, inclusive)
        callees = paths(store, "--callees", name)
        assert callees[name][1] == sum(own for own, _ in callees.values()) == inclusive


def test_a_deep_and_forking_tree_fits_80_columns(store):
    chain = [f"a_function_with_a_long_name_at_depth_{depth}" for depth in range(60)]
    make_store(
        store, [Samples(" ".join([*chain[:depth], "libsomething-long.so.1.2.3:leaf"])) for depth in range(60)]
    )
    lines = pmcctl("report", "-d", store, "--tree").stdout.splitlines()
    assert len(lines) > 119 and max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    "view", [["--by", "function"], ["--tree"], ["--callees", "main"], ["--callers", "*"]]
)
def test_odd_names_stay_text(store, view):
    odd_store(store)
    text = pmcctl("report", "-d", store, "--limit", "0", *view).stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert "\u202e" not in pmcctl("report", "-d", store, "--format", "json", *view).stdout
    rows = list(csv.DictReader(io.StringIO(pmcctl("report", "-d", store, "--format", "csv", *view).stdout)))
    assert not any(row["function"].startswith("=") for row in rows)
    if "--callers" in view:
        rows = [row for row in rows if row["depth"] == "0"]
    assert sorted(int(row["samples"]) for row in rows if row["samples"] != "0") == list(
        range(1, len(ODD_NAMES) + 1)
    )


def test_mistakes_get_one_line(calls, store):
    assert_one_line(pmcctl("report", "-d", calls, "--callers", "memcopy", status=1), "memcpy")
    assert_one_line(pmcctl("report", "-d", calls, "--tree", "--callers", "main", status=2), "one of them")
    assert_one_line(pmcctl("report", "-d", calls, "--tree", "--by", "time", status=2), "--since")
    make_store(store, [Samples("main", has_stack=False)])
    assert_one_line(pmcctl("report", "-d", store, "--tree", status=1), "--stacks")
    assert "inclusive_total" not in report(store, "--by", "function")["events"][0]["rows"][0]
