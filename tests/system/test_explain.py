# SPDX-License-Identifier: GPL-2.0-or-later
"""Verdicts on stores whose shares are known by construction, in explain, report and diff."""

import json
import subprocess

import pytest
from made_up import ODD_NAMES, Code, Samples, make_store
from made_up_topdown import function, start_of, topdown_store
from product import assert_one_line, pmcctl
from pytest import approx

KINDS = [function("add", 1000, memory=.05, core=.05),
         function("chase", 2000, memory=.7, core=.1, cpi=4, misses=.05),
         function("divide", 1000, core=.6), function("guess", 1000, branches=.5, caller="parse"),
         function("sprawl", 1000, frontend=.6, process="other")]
BOUNDS = {"add": "work", "chase": "memory", "divide": "core", "guess": "branches", "sprawl": "frontend"}


def explain(store, *flags):
    return json.loads(pmcctl("explain", "--dir", store, "--format", "json", *flags).stdout)


def rows_of(store, *flags):
    return {row["function"]: row for row in explain(store, *flags)["rows"]}


def only_row(tmp_path, *windows):
    return rows_of(topdown_store(tmp_path / f"store{len(list(tmp_path.iterdir()))}", *windows))["f"]


def holds(estimate, value):
    return estimate["low"] <= value <= estimate["high"]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return topdown_store(tmp_path_factory.mktemp("explain") / "store", KINDS, KINDS)


def test_each_kind_gets_its_verdict_with_its_evidence(kinds):
    answer = explain(kinds)
    assert (answer["schema"], answer["method"], answer["families"]) == (1, "topdown", ["Zen 4"])
    assert {row["function"]: row["bound"] for row in answer["rows"]} == BOUNDS
    chase = answer["rows"][0]
    assert (chase["module"], chase["function"], chase["share"]) == ("app", "chase", approx(1 / 3))
    for figure, expected in [(chase["slots"]["memory-bound"], .7), (chase["slots"]["core-bound"], .1),
                             (chase["slots"]["retiring"], .2), (chase["evidence"]["cpi"], 4),
                             (chase["evidence"]["dcache-mpki"], 200), (chase["gain"], .7 / 3),
                             (answer["slots"]["backend-bound"], (.1 + 2 * .8 + .6) / 6)]:
        assert figure["low"] < figure["value"] == approx(expected) and figure["value"] < figure["high"]
    assert [(line["line"], line["share"])
            for line in chase["lines"]] == [("chase+0x8", .75), ("chase+0x20", .25)]
    assert len({row["advice"] for row in answer["rows"]}) == 5


def test_text_says_it_in_words_within_its_width(kinds):
    text = pmcctl("explain", "--dir", kinds).stdout
    for words in ["add (app): doing work", "chase (app): bound by memory", "divide (app): bound by the core",
                  "guess (app): bound by branches", "sprawl (app): bound by the front end", "memory 70% +/-",
                  "at most 23.3% +/-", "chase+0x8 75% +/-"]:
        assert words in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("flags, expected", [
    (["--under", "parse"], ["guess"]), (["--process", "other"], ["sprawl"]),
    (["--function", "d*"], ["divide"]),
    (["--not", "process=app"], ["sprawl"]), (["-n", 1], ["chase"]), (["-e", "topdown", "-n", 1], ["chase"])])
def test_filters_choose_rows_and_change_no_verdict(kinds, flags, expected):
    assert {name: row["bound"] for name, row in rows_of(kinds, *flags).items()} == {
        name: BOUNDS[name] for name in expected}


def test_rows_can_be_processes(kinds):
    assert [(row["process"], row["bound"]) for row in explain(kinds, "--by", "process")["rows"]] == [
        ("app", "memory"), ("other", "frontend")]
    assert_one_line(pmcctl("explain", "--dir", kinds, "--by", "line", status=2), "cannot judge rows by line")
    assert_one_line(pmcctl("explain", "--dir", kinds, "-e", "cycles", status=2), "chooses its own events")


def test_a_range_has_its_own_verdict(tmp_path):
    store = topdown_store(tmp_path / "store", [function("f", 1000)], [function("f", 1000, memory=.7)])
    assert rows_of(store, "--until", "@1798000001")["f"]["bound"] == "work"
    assert rows_of(store, "--since", "@1798000001")["f"]["bound"] == "memory"


@pytest.mark.parametrize("stalls, bound", [
    (dict(memory=.15, branches=.14, frontend=.15), "work"), (dict(memory=.25), "memory"),
    (dict(memory=.25, frontend=.35), "frontend"),
    # Of the slots that the sibling leaves, this is 0.3.
    (dict(memory=.15, sibling=.5), "memory"), (dict(memory=.05, sibling=.5), "work")])
def test_the_largest_stall_binds_if_it_takes_over_a_fifth(tmp_path, stalls, bound):
    assert only_row(tmp_path, [function("f", 10_000, **stalls), function("g", 10_000)])["bound"] == bound


@pytest.mark.parametrize("samples, stalls, doubt", [
    (20, dict(memory=.7), "few_samples"), (400, dict(memory=.4, frontend=.3), "overlap"),
    (400, dict(memory=.25), "overlap")])
def test_the_recording_that_an_unknown_verdict_asks_for_decides_it(tmp_path, samples, stalls, doubt):
    window = [function("f", samples, **stalls), function("g", 4 * samples, **stalls)]
    row = only_row(tmp_path, window)
    assert (row["bound"], row["doubt"], row["gain"], row["advice"]) == ("unknown", doubt, None, None)
    assert f"{row['seconds_to_decide']:.0f} times as long" in row["reason"]
    assert only_row(tmp_path, *[window] * round(row["seconds_to_decide"]))["bound"] == "memory"


def test_lost_samples_may_have_been_anyones(tmp_path):
    window = [function("f", 2000, memory=.4, frontend=.3)]
    assert only_row(tmp_path, window)["bound"] == "memory"
    row = rows_of(topdown_store(tmp_path / "lossy", window, lost=300))["f"]
    assert (row["bound"], row["doubt"]) == ("unknown", "lost_samples")


def test_a_tie_is_never_decided(tmp_path):
    row = only_row(tmp_path, [function("f", 2000, memory=.4, frontend=.4)])
    assert (row["bound"], row["candidates"], row["seconds_to_decide"]) == ("unknown", ["memory", "frontend"],
                                                                           None)


def test_rotation_that_favours_a_function_changes_no_share(tmp_path):
    store = topdown_store(tmp_path / "store", [function("f", 2000, memory=.8, cpi=5, in_level1=.8),
                                               function("g", 2000, in_level1=.2)])
    answer = explain(store)
    assert [(row["slots"]["retiring"]["value"], row["evidence"]["cpi"]["value"])
            for row in answer["rows"]] == [
        approx((.2, 5)), approx((1, 1))]
    assert answer["slots"]["backend-bound"]["value"] == approx(.4)
    report = json.loads(pmcctl("report", "--dir", store, "--by", "function", "--format", "json").stdout)
    metrics = {(each["function"], each["name"]): each["value"] for each in report["metrics"]}
    assert (metrics["f", "backend-bound"], metrics["f", "cpi"]) == approx((.8, 5))


def test_a_function_that_changes_its_ways_between_turns_gets_wider_margins(tmp_path):
    """Level 1 sees it mostly in its phases of work, and finds 0.16 where 0.4 is right."""
    phases = [[function("f", 2000, memory=.8, in_level1=.2)], [function("f", 2000, in_level1=.8)]]
    row = only_row(tmp_path, *phases * 2)
    assert row["slots"]["backend-bound"]["value"] == approx(.16)
    assert holds(row["slots"]["backend-bound"], .4) and row["bound"] == "unknown"


def test_short_calls_may_have_their_neighbours_stalls(tmp_path):
    def row_with(returns, memory):
        return only_row(tmp_path, [function("f", 6000, memory=memory, returns=returns), function("g", 6000)])

    assert row_with(0, .3)["bound"] == "memory"
    doubted = row_with(.005, .3)
    assert (doubted["bound"], doubted["doubt"], doubted["skid"]) == ("unknown", "skid", approx(.3, abs=.02))
    # No neighbour can have lent it this much.
    assert row_with(.005, .9)["bound"] == "memory"


def test_samples_on_the_first_instruction_are_the_callers_if_there_are_calls(tmp_path):
    def stores(returns):
        window = [function("f", 2000, memory=.7, hottest=0), function("g", 600, returns=returns)]
        return (topdown_store(tmp_path / f"{returns}", window),
                topdown_store(tmp_path / f"{returns}-base", [function("f", 300)]))

    for returns, bound in [(0, "memory"), (.1, "unknown")]:
        store, base = stores(returns)
        assert rows_of(store)["f"]["bound"] == bound
        causes = json.loads(pmcctl("diff", "--base-dir", base, "--dir", store, "--format",
                                   "json").stdout)["causes"]
        assert causes[0]["bound"] == bound


def test_calls_that_were_not_measured_are_not_taken_for_none(tmp_path):
    row = only_row(tmp_path, [function("f", 400, frontend=.9, in_level1=.99)])
    assert (row["bound"], row["doubt"]) == ("unknown", "few_samples")


def test_very_short_calls_get_a_verdict_only_together(tmp_path):
    store = topdown_store(tmp_path / "store", [function(name, 2000, memory=.7, returns=.02) for name in "fg"])
    row = rows_of(store)["f"]
    assert (row["bound"], row["doubt"]) == ("unknown", "skid")
    assert "Together they are bound by memory" in row["reason"]
    assert explain(store, "--by", "module")["rows"][0]["bound"] == "memory"


def test_shares_that_do_not_add_up_widen_the_margins(tmp_path):
    lines = function("f", 4000, memory=.15, frontend=.3)
    for each in lines:
        each.count *= not each.event.endswith(".frontend")
    row = only_row(tmp_path, [lines])
    assert row["bound"] == "unknown" and row["slots"]["frontend-bound"]["high"] > .2


def test_plain_events_give_bounds_and_say_so(tmp_path):
    def plain(name, **per_cycle):
        return [Samples(name, round(2000 * share), event=event.replace("_", "-"))
                for event, share in dict(cycles=1, instructions=.5, **per_cycle).items()]

    stalls = dict(frontend_stall=.01, backend_stall=.01)
    store = make_store(tmp_path / "store",
                       plain("add", **stalls) + plain("guess", branch_misses=.08, **stalls)
                       + plain("chase", frontend_stall=.01, backend_stall=.8, dcache_miss=.01))
    answer = explain(store)
    rows = {row["function"]: row for row in answer["rows"]}
    assert answer["method"] == "plain" and "Record with -e topdown" in answer["notes"][-1]
    assert (rows["add"]["bound"], rows["guess"]["bound"]) == ("work", "branches")
    assert (rows["chase"]["doubt"], rows["chase"]["candidates"]) == ("plain_events", ["memory", "core"])
    assert rows["chase"]["evidence"]["dcache-mpki"]["value"] == approx(20)


def test_cycles_and_instructions_alone_give_no_verdict(tmp_path):
    store = make_store(tmp_path / "store", [Samples("f", 2000), Samples("f", 1000, event="instructions")])
    row = rows_of(store)["f"]
    assert (row["bound"], row["evidence"]["cpi"]["value"]) == ("unknown", 2)


def test_without_cycles_it_says_so_and_stops(tmp_path):
    store = make_store(tmp_path / "store", [Samples("f", 100, event="cpu-clock")])
    result = pmcctl("explain", "--dir", store, status=1)
    assert_one_line(result, "needs the CPU's performance counters")
    assert result.stdout == ""


def plain_run(store, cycles, cpi):
    """Three windows, after the others."""
    code = [Code("f", start=start_of("f"), size=64)]
    window = [Samples(code, cycles), Samples(code, cycles // cpi, event="instructions")]
    return make_store(store, *[window] * 3, first=1)


def test_a_run_without_top_down_events_changes_no_ratio_and_is_told_of(tmp_path):
    both = [topdown_store(tmp_path / "a", [function("f", 2000, frontend=.5, cpi=2), function("g", 60_000)]),
            "--dir", plain_run(tmp_path / "b", 2000, 2)]
    row = rows_of(*both)["f"]
    assert (row["bound"], row["covered"]) == ("frontend", .25)
    assert holds(row["gain"], row["share"] * (.25 * .5 + .75))
    assert "during only 25% of its cycles" in pmcctl("explain", "--dir", *both).stdout
    assert row["evidence"]["cpi"]["value"] == approx(2)
    report = json.loads(pmcctl("report", "--dir", *both, "--function", "f", "--format", "json").stdout)
    assert {each["name"]: each["value"] for each in report["overall_metrics"]}["cpi"] == approx(2)


def test_families_count_by_their_cycles(tmp_path):
    """The Zen 5 runs briefly, but far more cycles a second."""
    old = topdown_store(tmp_path / "old", *[[function("f", 500, memory=.7)]] * 12)
    new = topdown_store(tmp_path / "new", [function("f", 2000, frontend=.7, family="zen5")], first=12)
    row = rows_of(old, "--dir", new)["f"]
    assert (row["bound"], row["slots"]["memory-bound"]["value"]) == ("memory", approx(.7 * .75))


def test_the_mode_with_most_cycles_is_explained_unless_one_is_named(tmp_path):
    kernel = topdown_store(tmp_path / "kernel", [function("k", 1000, mode=":k")])
    user = topdown_store(tmp_path / "user", [function("u", 2000, mode=":u")], first=1)
    answer = explain(kernel, "--dir", user)
    assert [row["function"] for row in answer["rows"]] == ["u"] and "-e topdown:k" in answer["warnings"][-1]
    assert rows_of(kernel, "--dir", user, "-e", "topdown:k")["k"]["bound"] == "work"


def test_names_stay_text(tmp_path):
    store = topdown_store(tmp_path / "store", [function(name, 400, memory=.8) for name in ODD_NAMES[:9]])
    assert {name: (row["bound"], len(row["lines"])) for name, row in rows_of(store).items()} == dict.fromkeys(
        ODD_NAMES[:9], ("memory", 2))
    assert not {"\x1b", "\r", "\u202e"} & set(pmcctl("explain", "--dir", store).stdout)


def test_other_commands_show_top_down_events_only_on_request(kinds):
    def events_of(*words):
        return [event["name"] for event in json.loads(pmcctl(*words, "--format", "json").stdout)["events"]]

    for words in (["report"], ["diff", "--base-dir", kinds]):
        assert events_of(*words, "--dir", kinds) == ["cycles", "instructions", "dcache-miss"]
    assert len(events_of("report", "--dir", kinds, "-e", "topdown")) == 11
    profile = kinds.parent / "profile.pb.gz"
    pmcctl("export", "--dir", kinds, "-o", profile)
    assert b"topdown" not in subprocess.run(["zcat", profile], check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    same = function("same", 500, core=.5)
    old = [same, function("more", 500), function("slower", 500), function("both", 500, memory=.6, cpi=2),
           function("traded", 500, frontend=.6, cpi=2)]
    new = [same, function("more", 1000), function("slower", 1500, memory=.66, cpi=3), function("both", 120),
           function("traded", 500, branches=.6, cpi=2)]
    topdown_store(folder / "old", *[old] * 4)
    topdown_store(folder / "new", *[new] * 4)
    return ["diff", "--base-dir", folder / "old", "--dir", folder / "new"]


def test_diff_tells_more_instructions_from_slower_ones(diff):
    causes = {row["function"]: row for row in json.loads(pmcctl(*diff, "--format", "json").stdout)["causes"]}
    keys = ("instructions", "cpi", "base_bound", "bound", "bound_changed")
    assert {name: tuple(row[key] for key in keys) for name, row in causes.items()} == {
        "more": ("more", None, "work", "work", False), "slower": (None, "slower", "work", "memory", True),
        "both": ("fewer", "faster", "memory", "work", True),
        "traded": (None, None, "frontend", "branches", True)}
    assert (causes["more"]["instructions_change"]["value"],
            causes["slower"]["cpi_change"]["value"]) == approx((1, 2))
    text = " ".join(pmcctl(*diff).stdout.split())
    for words in ["more runs more instructions:", "slower runs its instructions more slowly:",
                  "both runs fewer instructions, and runs them faster:",
                  "Its verdict changed: it was doing work, and is now bound by memory."]:
        assert words in text
