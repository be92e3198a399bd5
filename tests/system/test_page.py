# SPDX-License-Identifier: GPL-2.0-or-later
"""The exported page, in headless Chromium. One test does it all, so that only one browser starts."""

from browser import Browser
from made_up import ODD_NAMES, Samples, calls_store, make_store, odd_store, partial_store
from product import pmcctl, wait_until
from selenium.webdriver import Keys


def page_of(store, *flags):
    pmcctl("export", "--dir", store, "--format", "html", "-o", store / "page.html", *flags)
    return store / "page.html"


def column(browser, title):
    return {next(iter(row.values())): row[title] for row in browser.table()}


def deploy_store(store):
    """Two seconds, a marker, and two more in which `grows` has doubled, and `fresh` replaced `old`."""
    steady = Samples("main steady", 100)
    before = [steady, Samples("main grows.isra.0", 100), Samples("main less", 200), Samples("main old", 50)]
    after = [steady, Samples("main grows", 200), Samples("main less", 50), Samples("main fresh", 50)]
    return make_store(store, before, before, after, after, markers={1: "deploy"})


def check_flame_graph(browser, folder):
    browser.open(page_of(calls_store(folder)))
    assert "cycles: 100.0 k/s, 100 samples" in browser.text("range")
    # By name: [truncated] has 12%, and then main's even 15%, parse 40% and walk 25%.
    assert browser.frame(2, 0.05)[0] == "[truncated]"
    parse = ["parse", "app", "Total 40.0%, 40.00 k/s, 40 samples", "Self 10.0%, 10.00 k/s, 10 samples"]
    assert browser.frame(3, 0.5) == parse
    assert browser.frame(3, 0.8)[0] == "walk"
    browser.frame(3, 0.5, press=True)
    assert browser.frame(3, 0.8) == parse and browser.frame(4, 0.1)[0] == "memcpy"
    browser.press("Reset zoom")
    assert browser.frame(3, 0.8)[0] == "walk"


def check_search(browser):
    plain = browser.colour(3, 0.8), browser.colour(3, 0.5)
    for search, words in [
        ("/^(odd|poll)$/", "23.0%"),
        ("/(/", "no regular"),
        ("(", "No match"),
        ("WALK", "37.0%"),
    ]:
        browser.find("search").send_keys(Keys.ESCAPE, search)
        assert words in browser.text("matches")
    assert browser.colour(3, 0.8) != plain[0] and browser.colour(3, 0.5) == plain[1]
    assert list(column(browser, "Hits")) == ["walk"]
    browser.find("search").send_keys(Keys.ESCAPE)


def check_tables_and_events(browser):
    assert list(column(browser, "Hits").items())[:2] == [("memcpy", "50"), ("walk", "17")]
    browser.press("Total")
    assert list(column(browser, "Total").items())[:4] == [
        ("main", "80.0%"),
        ("memcpy", "50.0%"),
        ("parse", "40.0%"),
        ("walk", "37.0%"),
    ]
    browser.press("Total")
    assert list(column(browser, "Total"))[0] == "poll"
    assert column(browser, "dcache-miss/s")["parse"] == "70.00"
    browser.press("Modules")
    assert column(browser, "Total") == {"app": "100.0%", "libc.so": "50.0%", "[truncated]": "12.0%"}
    browser.press("dcache-miss")
    assert browser.frame(3, 0.9)[:3] == ["parse", "app", "Total 100.0%, 70.00/s, 10 samples"]


def check_schemes(browser):
    browser.set_scheme("dark")
    wait_until(lambda: sum(browser.colour(3, 0.9)) < 300)
    assert browser.script("return getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    browser.set_scheme("light")
    wait_until(lambda: sum(browser.colour(3, 0.9)) > 450)


def check_timeline(browser, store):
    browser.open(page_of(store))
    assert "425.0 k/s, 1,700 samples" in browser.text("range")
    browser.point("timeline", 50, 0.5)
    assert "deploy 1" in browser.text("tip")
    browser.drag(0.4, 0.1)
    assert "450.0 k/s, 900 samples" in browser.text("range") and "fresh" not in column(browser, "Hits")
    browser.press("Use as base")
    browser.drag(0.8, 0.9)
    assert "400.0 k/s, 400 samples" in browser.text("range")
    assert column(browser, "Change")["less"] == "-75.0%"
    browser.press("Whole range")
    assert "1,700 samples" in browser.text("range")
    browser.open(page_of(store, "--limit", "1"))
    assert column(browser, "Hits") == {"[other stacks]": "1,200", "less": "500", "main": "0"}


def check_diff(browser, store):
    browser.open(page_of(store, "--base-until", "mark:deploy"))
    changes = {
        "grows": "+100.0%",
        "steady": "+0.0%",
        "less": "-75.0%",
        "fresh": "new",
        "old": "gone",
        "main": "",
    }
    assert column(browser, "Change") == changes
    # By name: fresh has an eighth, grows a half, less an eighth and steady a quarter.
    assert browser.frame(3, 0.4)[-1] == "Base 100.0 k/s: +100.0%"
    redness = [red - blue for red, _, blue in (browser.colour(3, part) for part in (0.4, 0.7, 0.9))]
    assert redness[0] > 80 and redness[1] < -80 and abs(redness[2]) < 15


def check_commands(browser, folder):
    """The same work at the same rate, for twice as long."""
    second = [Samples("main work", 500)]
    base = make_store(folder / "base", second, scope="app (pid 7)")
    now = make_store(folder / "now", second, second, scope="app (pid 7)")
    browser.open(page_of(now, "--base-dir", base))
    assert [column(browser, title)["work"] for title in ("Change", "Base/run")] == ["+100.0%", "500.0 k"]
    browser.drag(0.1, 0.2)
    assert column(browser, "Change")["work"] == "+0.0%"


def check_idle_and_unsampled(browser, store):
    browser.open(page_of(partial_store(store)))
    assert "100.0 k/s, 30 samples" in browser.text("range")
    assert column(browser, "Self") == {"[unsampled]": "70.0%", "work": "30.0%", "main": "0.0%"}
    browser.point("timeline", 50, 0.5)
    assert "100.0 k/s" in browser.text("tip")
    browser.open(page_of(store, "--idle"))
    assert "110.0 k/s, 40 samples" in browser.text("range")


def check_odd_names(browser, folder):
    browser.open(page_of(odd_store(folder)))
    hits = {row["Function"]: int(row["Hits"]) for row in browser.table() if row["Hits"] != "0"}
    assert sorted(hits.values()) == list(range(1, len(ODD_NAMES) + 1))
    assert all(hits[name] == number + 1 for number, name in enumerate(ODD_NAMES) if name.isprintable())
    browser.point("timeline", 50, 0.999)
    assert ODD_NAMES[0] in browser.text("tip")
    assert browser.script("return [document.scripts.length, document.images.length]") == [2, 0]
    assert browser.driver.title == "the whole machine on example - pmcsample"
    browser.open(page_of(folder, "--until", "2001-01-01"))
    assert "no samples are stored" in browser.text("warnings")


def test_the_page(tmp_path):
    browser = Browser()
    try:
        check_flame_graph(browser, tmp_path / "calls")
        check_search(browser)
        check_tables_and_events(browser)
        check_schemes(browser)
        check_timeline(browser, deploy_store(tmp_path / "deploy"))
        check_diff(browser, tmp_path / "deploy")
        check_commands(browser, tmp_path)
        check_idle_and_unsampled(browser, tmp_path / "partial")
        check_odd_names(browser, tmp_path / "odd")
        assert browser.problems() == []
    finally:
        browser.driver.quit()
