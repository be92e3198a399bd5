# SPDX-License-Identifier: GPL-2.0-or-later
"""From a symptom to its cause: diff's totals, trees and verdicts, and changes."""

import json
import shlex
from datetime import datetime

import pytest
from made_up import SECOND, START, Samples, make_store
from product import PMCCTL, WORKLOADS, assert_one_line, pmcctl, report, run


def calls(times, number):
    """`greedy` calls the helper so many times as often as it once did."""
    return [Samples("main greedy helper", 20 * times + number % 3),
            Samples("main modest helper", 300 + number % 5),
            Samples("main other", 300 - number % 4)]


@pytest.fixture
def sides(tmp_path):
    for name, times in (("old", 1), ("new", 12)):
        make_store(tmp_path / name, *(calls(times, number) for number in range(6)))
    return ["diff", "--base-dir", tmp_path / "old", "--dir", tmp_path / "new"]


def rows_of(*words):
    return json.loads(pmcctl(*words, "--format", "json").stdout)["events"][0]["rows"]


def test_totals_mark_the_caller_and_not_its_siblings(sides):
    rows = {row["function"]: row for row in rows_of(*sides, "--sort", "total")}
    assert {name for name in rows if rows[name]["inclusive_significant"]} == {"main", "greedy", "helper"}
    assert {name for name in rows if rows[name]["significant"]} == {"helper"}
    greedy = rows["greedy"]
    assert (greedy["base_inclusive_total"], greedy["inclusive_total"]) == (126_000, 1_446_000)
    assert greedy["inclusive_change"] == pytest.approx(1446 / 126 - 1)
    assert (rows["modest"]["inclusive_verdict"], greedy["inclusive_verdict"]) == ("same", "changed")
    assert "these changed most: greedy (x11.5)" in pmcctl(*sides).stdout


@pytest.mark.parametrize("view, rows", [
    (["--callers", "helper"], "helper* >greedy* >>main* >modest >>main"),
    (["--tree"], "main* >greedy* >>helper* >modest >>helper >other"),
    (["--tree", "--limit", 3], "main* >greedy* >>helper*"),
    (["--callees", "main", "--depth", 1], "main* >greedy* >modest >other"),
])
def test_a_tree_marks_the_path_that_changed(sides, view, rows):
    assert [">" * row["depth"] + row["function"] + "*" * row["inclusive_significant"]
            for row in rows_of(*sides, *view)] == rows.split()
    assert max(map(len, pmcctl(*sides, *view).stdout.splitlines())) <= 80
    pmcctl(*sides, *view, "--fail-above", 10, status=1)


def test_totals_need_stacks_on_both_sides(sides, tmp_path):
    flat = make_store(tmp_path / "flat", [Samples("helper", 100, has_stack=False)])
    words = ["diff", "--base-dir", flat, "--dir", tmp_path / "new"]
    assert "inclusive_total" not in rows_of(*words)[0]
    assert_one_line(pmcctl(*words, "--sort", "total", status=1), "the base has no call stacks")


def compared(folder, before, after):
    for name, counts in (("old", before), ("new", after)):
        make_store(folder / name, *([Samples("work", count)] for count in counts))
    return ["diff", "--base-dir", folder / "old", "--dir", folder / "new"]


def test_three_uneven_windows_show_a_fifteenfold_slowdown(tmp_path):
    words = compared(tmp_path, [80, 130, 100], [1100, 2000, 1500])
    assert rows_of(*words)[0]["verdict"] == "changed"


@pytest.mark.parametrize("before, after", [([100, 10, 5], [10, 900, 30]), ([2, 1, 1], [1, 2, 1])],
                         ids=["bursts", "few-samples"])
def test_a_test_without_power_says_so_and_what_would_help(tmp_path, before, after):
    words = compared(tmp_path, before, after)
    (event,) = json.loads(pmcctl(*words, "--format", "json").stdout)["events"]
    assert event["verdict"] == event["rows"][0]["verdict"] == "cannot tell"
    times = event["times_to_decide"]
    gate = pmcctl(*words, "--fail-above", 10, status=3)
    assert "cannot tell" in gate.stdout and f"{times} times as long" in gate.stderr
    (tmp_path / "longer").mkdir()
    assert rows_of(*compared(tmp_path / "longer", before * times,
                             after * times))[0]["verdict"] != "cannot tell"


def test_a_short_recording_has_windows_enough(store):
    pmcctl("record", "-o", store, "-e", "cpu-clock", "--duration", "1500ms", "--", WORKLOADS / "shares",
           100000)
    assert report(store)["windows"] >= 3


def test_metrics_have_intervals_and_are_compared(tmp_path):
    for name, cycles in (("old", 400), ("new", 800)):
        make_store(tmp_path / name, *[[Samples("f", cycles), Samples("f", 400, event="instructions")]] * 4)
    (metric,) = report(tmp_path / "old", "--by", "function")["metrics"]
    reach = 1.96 * (1 / 1600 + 1 / 1600) ** 0.5
    assert (metric["low"], metric["high"]) == pytest.approx((1 - reach, 1 + reach), abs=0.005)
    words = ["diff", "--base-dir", tmp_path / "old", "--dir", tmp_path / "new"]
    (change,) = json.loads(pmcctl(*words, "--format", "json").stdout)["metrics"]
    assert [change[key] for key in ("function", "name", "base_value", "value", "significant")] == [
        "f", "cpi", 1, 2, True]
    assert ["1.00", "2.00", "+100.0%", "*", "cpi"] in map(str.split, pmcctl(*words).stdout.splitlines())


def test_changes_prints_a_diff_command_that_shows_the_change(tmp_path):
    store = make_store(tmp_path / "it's here",
                       *(calls(12 if number >= 17 else 1, number) for number in range(30)))
    answer = json.loads(pmcctl("changes", "--dir", store, "--not", "function=other", "--format",
                               "json").stdout)
    (change,) = answer["changes"]
    assert (answer["schema"], change["event"], change["module"], change["function"]) == (1, "cycles", "app",
                                                                                         "helper")
    assert datetime.fromisoformat(change["at"]).timestamp() == START / SECOND + 17
    assert (change["before"], change["after"]) == pytest.approx((323_000, 543_000), rel=0.01)
    assert change["diff"] in pmcctl("changes", "--dir", store, "--not", "function=other").stdout
    program, *words = shlex.split(change["diff"])
    first, *others = json.loads(run(PMCCTL.with_name(program), *words, "--format",
                                    "json").stdout)["events"][0]["rows"]
    assert (first["function"], first["significant"]) == ("helper", True)
    assert (first["base_per_second"],
            first["per_second"]) == pytest.approx((change["before"], change["after"]))
    assert "other" not in [row["function"] for row in others]


def test_changes_says_when_there_are_none_or_it_cannot_see_them(tmp_path):
    steady = make_store(tmp_path / "steady", *(calls(1, number) for number in range(30)))
    assert pmcctl("changes", "--dir", steady).stdout.endswith("No function's rate stepped.\n")
    assert "only 4 windows" in pmcctl("changes", "--dir", steady, "--until", f"@{START // SECOND + 4}").stdout
    assert_one_line(pmcctl("changes", "--dir", steady, "--by", "tid", status=2), "cannot follow rows by tid")
