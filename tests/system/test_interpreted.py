# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks that mix native and interpreted frames, from a stream that the tests construct."""

import json

import pytest
from made_up_stream import SECOND, START
from naming import need
from product import pmcctl, report, run

MODULES = [
    {"kind": "file", "identity": "build-id:0123", "name": "python3", "path": "/nowhere/python3"},
    {"kind": "interpreted", "identity": "python:01", "name": "[python]", "path": "/srv/shop/app.py"},
    {"kind": "interpreted", "identity": "python:02", "name": "[python]", "path": "/srv/shop/cart.py"}]
# The module, start and size of each function. Both source files have a `load` at the same line.
FUNCTIONS = {"main": (0, 4096, 64), "hash": (0, 8192, 64), "serve": (1, 3, 9), "Cart.total": (2, 40, 8),
             "load app": (1, 20, 4), "load cart": (2, 20, 4)}
# The samples of each stack, whose frames are a function and an offset, outermost first.
SERVE = [("main", 4100), ("serve", 7)]
STACKS = [(50, [*SERVE, ("Cart.total", 42)]), (30, [*SERVE, ("Cart.total", 45)]),
          (12, [*SERVE, ("Cart.total", 45), ("hash", 8200)]),
          (5, [*SERVE, ("load app", 21)]), (3, [*SERVE, ("load cart", 21)])]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    frames = sorted({frame for _, stack in STACKS for frame in stack})
    lines = [
        {"type": "run", "format": "pmcsample-raw", "version": 1, "started": START * SECOND, "source": "perf"},
        {"type": "window", "samples": 100, "from": START * SECOND, "duration": SECOND, "modules": MODULES,
         "events": [{"name": "cpu-clock", "unit": "ns", "frequency": 1000, "active": SECOND}],
         "functions": [{"module": module, "start": start, "size": size, "name": name.split()[0]}
                       for name, (module, start, size) in FUNCTIONS.items()],
         "frames": [{"function": list(FUNCTIONS).index(name), "offset": offset} for name, offset in frames],
         "stacks": [{"frames": [frames.index(frame) for frame in stack[-2::-1]]} for _, stack in STACKS],
         "tasks": [{"pid": 7, "tid": 7, "process": "shop"}]}]
    for index, (samples, stack) in enumerate(STACKS):
        frame = frames.index(stack[-1])
        lines += samples * [{"type": "sample", "time": 1, "weight": 10**6, "frame": frame, "stack": index}]
    store = tmp_path_factory.mktemp("mixed") / "store"
    stream = "".join(json.dumps(line) + "\n" for line in [*lines, {"type": "end"}])
    pmcctl("replay", "-", "-o", store, input=stream)
    return store


def samples_of(store, key, *flags):
    rows = report(store, "--by", key, *flags)["events"][0]["rows"]
    return {row[key]: row["samples"] for row in rows if row["samples"]}


def test_reports_by_module_function_and_line(mixed):
    assert samples_of(mixed, "module") == {"[python]": 88, "python3": 12}
    assert samples_of(mixed, "function") == {
        "Cart.total": 80, "hash": 12, "load [shop/app.py]": 5, "load [shop/cart.py]": 3}
    assert samples_of(mixed, "line") == {
        "shop/cart.py:42": 50, "shop/cart.py:45": 30, "python3:?": 12, "shop/app.py:21": 5,
        "shop/cart.py:21": 3}
    assert samples_of(mixed, "line", "--function", "load [shop/cart.py]") == {"shop/cart.py:21": 3}


def test_the_call_tree_passes_through_both_kinds_of_frame(mixed):
    rows = report(mixed, "--tree", "--by", "function", "--frames", "all")["events"][0]["rows"]
    assert [(row["depth"], row["module"], row["function"], row["inclusive_samples"]) for row in rows] == [
        (0, "python3", "main", 100), (1, "[python]", "serve", 100), (2, "[python]", "Cart.total", 92),
        (3, "python3", "hash", 12), (2, "[python]", "load [shop/app.py]", 5),
        (2, "[python]", "load [shop/cart.py]", 3)]


def test_pprof_reads_the_files_and_lines(mixed, tmp_path):
    need("go")
    pmcctl("export", "--dir", mixed, "--by", "line", "--frames", "all", "--format", "pprof",
           "-o", tmp_path / "profile")
    top = run("go", "tool", "pprof", "-top", "-lines", "-sample_index=samples", tmp_path / "profile").stdout
    rows = [line.split() for line in top.split("cum%\n")[1].splitlines()]
    assert {" ".join(row[5:]): (int(row[0]), int(row[3])) for row in rows} == {
        "main": (0, 100), "hash": (12, 12), "serve /srv/shop/app.py:7": (0, 100),
        "Cart.total /srv/shop/cart.py:42": (50, 50), "Cart.total /srv/shop/cart.py:45": (30, 42),
        "load /srv/shop/app.py:21": (5, 5), "load /srv/shop/cart.py:21": (3, 3)}


def test_annotate_gives_lines_and_says_why_there_is_no_source(mixed):
    text = pmcctl("annotate", "Cart.total", "--dir", mixed, "--hits").stdout
    assert "cannot read /srv/shop/cart.py; --source-dir says where" in " ".join(text.split())
    assert text.split("cpu-clock\n")[-1].split() == ["50", "shop/cart.py:42", "30", "shop/cart.py:45"]
    listing = json.loads(pmcctl("annotate", "Cart.total", "--dir", mixed, "--format", "json").stdout)
    assert [(line["file"], line["line"], line["samples"]) for line in listing["lines"]] == [
        ("/srv/shop/cart.py", 42, [50]), ("/srv/shop/cart.py", 45, [30])]
