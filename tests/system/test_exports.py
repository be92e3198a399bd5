# SPDX-License-Identifier: GPL-2.0-or-later
"""Folded stacks, and pprof as read by Go's own tool."""

import gzip
import os
import pty
import re
import subprocess

import pytest
from made_up import ODD_NAMES, Code, Samples, calls_store, make_store, odd_store, partial_store
from product import PATIENCE, PMCCTL, WORKLOADS, assert_one_line, pmcctl, report, run


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return calls_store(tmp_path_factory.mktemp("calls"))


def folded(store, *flags):
    lines = pmcctl("export", "--dir", store, "--format", "folded", *flags).stdout.split("\n")[:-1]
    counts = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
    assert len(counts) == len(lines)
    return counts


def pprof(store, *words, flags=()):
    pmcctl("export", "--dir", store, "--format", "pprof", "-o", store / "profile", *flags)
    result = run("go", "tool", "pprof", *words, store / "profile")
    assert result.stderr == ""
    return result.stdout


def top(store, *words, flags=()):
    """Each function's flat and cumulative value."""
    text = pprof(store, "-top", "-nodefraction=0", "-nodecount=0", *words, flags=flags)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)", text, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def test_folded_stacks(calls):
    assert folded(calls) == {
        "app;main;parse;memcpy": 30000,
        "app;main;parse": 10000,
        "app;main;walk;walk;walk;memcpy": 20000,
        "app;main;walk": 5000,
        "app;main;even;odd;even;odd": 15000,
        "app;[truncated];walk;walk": 12000,
        "other;poll": 8000,
    }
    assert folded(calls, "--event", "dcache-miss", "--by", "function") == {"main;parse": 70}
    assert folded(calls, "--hits", "--by", "pid,module", "--module", "libc.so") == {"pid 7;app;libc.so": 50}
    assert folded(calls, "--hits", "--limit", "1") == {"app;main;parse;memcpy": 30, "[other stacks]": 70}
    assert "--event chooses from dcache-miss" in pmcctl("export", "-d", calls, "--format", "folded").stderr


def test_pprof_totals_are_ours(calls):
    assert top(calls) == {
        "memcpy": (50000, 50000),
        "walk": (17000, 37000),
        "odd": (15000, 15000),
        "parse": (10000, 40000),
        "poll": (8000, 8000),
        "main": (0, 80000),
        "even": (0, 15000),
        "[truncated]": (0, 12000),
    }
    assert top(calls, "-sample_index=samples")["walk"] == (17, 37)
    assert top(calls, "-tagfocus=process=other") == {"poll": (8000, 8000)}
    assert top(calls, "-sample_index=dcache_miss", flags=["-e", "dcache-miss"]) == {
        "parse": (70, 70),
        "main": (0, 70),
    }
    assert top(calls, flags=["--limit", "2"])["[other stacks]"] == (50000, 50000)


def test_pprof_has_what_collectors_need(store):
    library = Code("read", "libc.so.6", 512, 32, 520, identity="build-id:0abc", path="/lib/libc.so.6")
    program = Code("main", "app", 64, 32, 70, identity="xxh128:99", path="/bin/app")
    make_store(store, [Samples([library], 1), Samples([program, library], 3)], [Samples([program], 4)])
    raw = pprof(store, "-raw", flags=["--by", "address", "--bucket", "1"])
    assert "PeriodType: cycles count\nPeriod: 1000\nTime: 2026-12-2" in raw and "Duration: 2s" in raw
    assert "samples/count cycles/count" in raw
    assert re.search(r"Mappings\n1: \S+ /bin/app  \[FN\]\n2: \S+ /lib/libc.so.6 0abc \[FN\]", raw)
    assert "0x208 M=2 read" in raw and "0x46 M=1 main" in raw


def test_odd_names_keep_their_totals(store):
    odd_store(store)
    counts = list(range(1, len(ODD_NAMES) + 1))
    stacks = folded(store, "--hits")
    assert sorted(stacks.values()) == counts
    for stack in stacks:
        assert stack.count(";") == 3 and not re.search("[\x00-\x1f\u202e]| [0-9]+$", stack)
    functions = top(store, "-sample_index=samples")
    assert sorted(flat for flat, _ in functions.values() if flat) == counts
    assert functions[ODD_NAMES[0]] == (1, 1)
    assert b"\xe2\x82" not in gzip.decompress((store / "profile").read_bytes())


def test_what_was_not_sampled_is_exported_and_idle_time_is_not(store):
    partial_store(store)
    assert folded(store, "--by", "function") == {"main;work": 30000, "[unsampled]": 70000}
    assert folded(store, "--by", "address")["[unsampled]"] == 70000
    assert folded(store, "--hits") == {"app;main;work": 30}
    assert sum(folded(store, "--idle").values()) == 110000
    assert top(store) == {"work": (30000, 30000), "main": (0, 30000), "[unsampled]": (70000, 70000)}
    assert "Period: 1000\n" in pprof(store, "-raw")
    rows = report(store, "--tree")["events"][0]["rows"]
    assert [(row["function"], row["inclusive_share"]) for row in rows] == [
        ("[unsampled]", 0.7),
        ("main", 0.3),
        ("work", 0.3),
    ]
    assert re.search(r"70.0% +70.0% .*unsampled", pmcctl("report", "-d", store, "--tree").stdout)


def test_a_real_run_has_equal_totals_in_every_format(store):
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--", WORKLOADS / "shares", 100)
    event = report(store, "--by", "function")["events"][0]
    assert sum(folded(store).values()) == event["total"] > 0
    assert sum(folded(store, "--hits").values()) == event["samples"]
    functions = top(store, "-unit=ns", "-sample_index=cpu")
    assert sum(flat for flat, _ in functions.values()) == event["total"]
    assert functions["sixty"][0] == next(row["total"] for row in event["rows"] if row["function"] == "sixty")


def test_an_empty_selection_is_well_formed_and_says_so(calls):
    result = pmcctl("export", "-d", calls, "--format", "folded", "--process", "ap")
    assert result.stdout == "" and "did you mean app" in result.stderr
    pmcctl("export", "-d", calls, "--until", "2001-01-01", "-o", calls / "empty.pprof")
    assert "samples/count" in run("go", "tool", "pprof", "-raw", calls / "empty.pprof").stdout


def test_mistakes_get_one_line_and_spare_the_file(calls, tmp_path):
    assert_one_line(pmcctl("export", "-d", calls, status=2), "--format")
    assert_one_line(pmcctl("export", "-d", calls, "--format", "pprof", "--base-run", "1", status=2), "html")
    assert_one_line(pmcctl("export", "-d", calls, "-o", tmp_path / "no/such.html", status=1), "such.html")
    (tmp_path / "old.html").write_text("old")
    assert_one_line(
        pmcctl("export", "-d", calls, "-e", "cycels", "-o", tmp_path / "old.html", status=1), "cycles"
    )
    assert (tmp_path / "old.html").read_text() == "old"


def test_no_binary_format_is_written_to_a_terminal(calls):
    ours, terminal = pty.openpty()
    words = [PMCCTL, "export", "-d", calls, "--format", "pprof"]
    result = subprocess.run(words, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    os.close(ours)
    os.close(terminal)
    assert result.returncode == 2 and "-o FILE" in result.stderr
