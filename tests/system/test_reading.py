# SPDX-License-Identifier: GPL-2.0-or-later
"""A report as people read it."""

import resource

from made_up import Code, Samples, make_store
from product import PMCCTL, assert_one_line, pmcctl, run


def head_of(store, *flags):
    return pmcctl("report", "--dir", store, *flags).stdout.split("\n\n")[0].splitlines()


def test_a_head_has_three_lines_unless_something_needs_saying(tmp_path):
    sound = make_store(tmp_path / "sound", [Samples("main parse", 100)])
    assert [line.split()[0] for line in head_of(sound)] == ["Range", "Scope", "cycles:"]
    assert len(head_of(sound, "--tree")) == 3
    cut = make_store(tmp_path / "cut", [Samples("main parse", 70), Samples("parse", 30, truncated=True)])
    assert head_of(cut)[3:] == ["  70.0% of 100 stacks whole, 30 [truncated]"]


def test_a_timeline_has_bars_as_long_as_its_rates(store):
    make_store(store, *([Samples("f", count)] for count in (400, 100, 800, 1)))
    table = pmcctl("report", "--dir", store, "--by", "time", "--step", "1s").stdout.split("\n\n")[1]
    assert [line.split()[-2] for line in table.splitlines()[1:]] == ["#" * 8, "#" * 2, "#" * 16, "."]


def test_a_long_name_keeps_the_functions_own(store):
    name = "void shop::InventoryReconciliationPipeline<std::map<int, long> >::rebalance<char>(int) const"
    make_store(store, [Samples([Code("main"), Code(name)], 10)])
    for view in (["--by", "function"], ["--tree"]):
        text = pmcctl("report", "--dir", store, *view).stdout
        assert "rebalance" in text and max(map(len, text.splitlines())) <= 80
        assert name in pmcctl("report", "--dir", store, *view, "--width", 0).stdout


def test_a_query_that_runs_out_of_descriptors_says_so(tmp_path):
    dirs = [word for n in range(12) for word in ("--dir", make_store(tmp_path / str(n), [Samples("f")]))]
    for most in range(16, 20):
        result = run(PMCCTL, "report", *dirs, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)))
        assert_one_line(result, "too many open files", "ulimit -n")
