# SPDX-License-Identifier: GPL-2.0-or-later
"""The page marks what pmcctl diff marks, and nothing else."""

import json

import pytest
from made_up import make_store
from page_stores import busy_runs, deploy_store, service, site_store, versions
from product import pmcctl

DEPLOY_CHANGES = {"grows": "+100.0%", "steady": "+0.0%", "less": "-75.0%", "fresh": "new", "old": "gone",
                  "main": ""}


def marked_by_diff(*flags):
    rows = json.loads(pmcctl("diff", "--format", "json", *flags).stdout)["events"][0]["rows"]
    return sorted([row["function"], "less" if (row["change"] or 0) < 0 else "more"]
                  for row in rows if row["significant"])


def colours(browser, *frames):
    """For each depth and part of the width."""
    return ["more" if redness > 80 else "less" if redness < -80 else "plain" if abs(redness) < 15 else redness
            for redness in (browser.redness(*frame) for frame in frames)]


def compare(browser, base, new):
    browser.press("Compare\u2026")
    browser.choose("base-side", base)
    browser.choose("new-side", new)
    browser.press("Compare", "dialog")


@pytest.mark.both_browsers
def test_a_base_is_set_and_undone(browser, show, tmp_path):
    show(store := deploy_store(tmp_path / "store"))
    browser.drag(0.4, 0.1)
    browser.press("Use as base")
    browser.drag(0.6, 0.9)
    assert browser.column("Change") == DEPLOY_CHANGES
    assert browser.marked() == marked_by_diff("--dir", store, "--since", "mark:deploy") == [
        ["fresh", "more"], ["grows", "more"], ["less", "less"], ["old", "less"]]
    # By name: fresh has an eighth, grows a half, less an eighth and steady a quarter.
    assert colours(browser, (3, 0.4), (3, 0.7), (3, 0.9), (2, 0.5)) == ["more", "less", "plain", "plain"]
    assert browser.frame(3, 0.4)[-1].endswith("100.0 k/s \u2192 200.0 k/s, +100.0%, significant")
    browser.click(".chip.base > :last-child")
    assert browser.texts(".chip") == [] and "Change" not in browser.table()[0]


def test_a_marker_and_a_found_change_lead_to_their_comparison(browser, show, tmp_path):
    show(site_store(tmp_path / "store"))
    assert browser.texts("#changes button")[0].startswith("x15.0 search ")
    browser.click("#changes button")
    assert (browser.column("Change")["search"], browser.text("function-name")) == ("x15.0", "search")
    assert browser.marked() == [["search", "more"]]
    browser.back()
    browser.in_timeline(0.8, y=10, press=True)
    assert browser.text("comparison").startswith("60.00 k/s \u2192 200.0 k/s +233.3% significant")
    assert browser.marked() == [["search", "more"]]


@pytest.mark.parametrize("stacks", [True, False])
def test_an_exported_base_of_another_name(browser, export, tmp_path, stacks):
    old, new = versions(stacks)
    base, now = make_store(tmp_path / "old", *[old] * 4), make_store(tmp_path / "new", *[new] * 4)
    export(now, "--base-dir", base)
    assert browser.marked() == marked_by_diff("--dir", now, "--base-dir", base) == [["decode", "more"]]
    assert colours(browser, (1, 0.5), (2, 0.5), (3, 0.3), (3, 0.7), (3, 0.95)) == [
        "plain", "plain", "more", "plain", "plain"]
    browser.drag(0.05, 0.45)
    assert browser.marked() == [] and "pmcctl diff --since @" in browser.text("warnings")
    assert browser.column("Change")["decode"] == "+300.0%"


@pytest.mark.parametrize("stacks", [True, False])
def test_two_runs_of_different_names(browser, show, tmp_path, stacks):
    for number, second in enumerate(versions(stacks)):
        store = make_store(tmp_path / "store", *[second] * 4, first=10 * number)
    show(store)
    compare(browser, "Run 1", "Run 2")
    assert browser.marked() == marked_by_diff("--dir", store, "--base-run", 1) == [["decode", "more"]]
    assert colours(browser, (1, 0.5), (2, 0.5), (3, 0.3), (3, 0.7)) == ["plain", "plain", "more", "plain"]
    browser.press("decode", "#table")
    assert browser.text("matches") == "57.1% in the chosen function"


def test_two_runs_of_a_busy_program(browser, show, tmp_path):
    for number, windows in enumerate(busy_runs()):
        store = make_store(tmp_path / "store", *windows, scope="app (pid 7)", first=10 * number)
    show(store)
    compare(browser, "Run 1", "Run 2")
    assert browser.marked() == marked_by_diff("--dir", store, "--base-run", 1) == [["slow", "more"]]
    assert [browser.column(title)["slow"] for title in ("Base/run", "Now/run")] == ["600.0 k", "1.800 M"]
    assert colours(browser, (3, 0.1), (3, 0.7)) == ["plain", "more"]


def test_two_builds_that_ran_side_by_side(browser, serve, tmp_path):
    second = service("svc", "aa11", decode=100, route=100) + service("svc", "bb22", decode=300, route=100)
    serve(store := make_store(tmp_path / "store", *[second] * 4))
    compare(browser, "svc aa11", "svc bb22")
    assert browser.marked() == marked_by_diff("--dir", store, "--build", "bb22", "--base-build", "aa11") == [
        ["decode", "more"]]
    browser.press("Swap the sides")
    assert browser.marked() == [["decode", "less"]]
