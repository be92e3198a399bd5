# SPDX-License-Identifier: GPL-2.0-or-later
"""The page's timeline, its URL, and what only a served page does."""

import pytest
from made_up import SECOND, Samples, make_store
from made_up_topdown import function, topdown_store
from page_stores import HOT_LINE, SLOW_SEARCH, site_second, site_store, slow_store, source_store
from product import run, wait_until
from selenium.webdriver import Keys


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return site_store(tmp_path_factory.mktemp("site"))


@pytest.mark.both_browsers
def test_the_timeline(browser, show, site):
    show(site)
    assert browser.texts("#series button") == ["mysqld", "php", "nginx"]
    assert browser.in_timeline(0.91)[2:] == ["nginx20.00 k/s", "php30.00 k/s", "mysqld150.0 k/s"]
    assert [browser.bar_height(part) for part in (0.11, 0.91)] == pytest.approx([0.3, 1], abs=0.03)
    assert browser.in_timeline(0.5)[0].endswith("sampling was stopped")
    assert [line.split(",")[0] for line in browser.in_timeline(0.8)[-2:]] == [
        "Marker deploy 1", "search: 10.00 k/s \u2192 150.0 k/s"]
    browser.drag(0.7, 0.9)
    assert browser.text("summary") == "130.0 k/s cycles, 1,300 samples"
    browser.in_timeline(0.95, press=True)
    assert browser.text("range").startswith("1 s ") and "200 samples" in browser.text("summary")
    browser.press("Earlier")
    assert "200 samples" in browser.text("summary")
    browser.press("Zoom out")
    assert browser.text("range").startswith("4 s ")
    browser.press("All")
    assert "3,800 samples" in browser.text("summary")


def test_it_stacks_by_container(browser, serve, site):
    serve(site)
    browser.press("Container", "#stack")
    assert sorted(browser.in_timeline(0.11)[2:]) == ["back10.00 k/s", "front50.00 k/s"]
    browser.press("back", "#series")
    assert browser.column("Samples") == {"search": "1,800", "main": "0", "query": "0"}
    browser.choose("other-keys", "PID")
    assert list(browser.column("Samples").items()) == [("9", "1,800")]


def test_nothing_reaches_across_a_marker(browser, show, tmp_path):
    """There are more windows than bars, and the marker ends the 451st."""
    before, after = [Samples("main before", 1)], [Samples("main after", 2)]
    show(make_store(tmp_path / "store", *[before] * 451, *[after] * 449, markers={450: "deploy"}))
    browser.drag(0.001, 0.505)
    assert browser.column("Samples") == {"before": "451", "main": "0"}
    browser.back()
    browser.drag(0.999, 0.497)
    assert browser.column("Samples") == {"after": "898", "main": "0"}


def test_a_tiny_window_does_not_set_the_scale(browser, show, tmp_path):
    second = [Samples("main work", 100)]
    show(make_store(tmp_path / "store", second, second, second, [Samples("main work", 9)],
                    lengths={3: SECOND // 1000}))
    assert browser.bar_height(0.5) > 0.95


def test_the_title_has_every_run(browser, show, tmp_path):
    for number, command in enumerate(["./old (pid 7)", "./new (pid 9)"]):
        make_store(tmp_path / "store", [Samples("main")], scope=command, first=2 * number)
    show(tmp_path / "store")
    assert browser.text("title") == "2 runs of ./old, ./new on example"


@pytest.mark.both_browsers
def test_the_url_holds_the_whole_view(browser, show, site):
    def view():
        parts = "#range, .chip, #summary, [aria-pressed=true], [aria-sort], #matches, #function"
        return browser.texts(parts), browser.table(), browser.frame(2, 0.5)

    show(site)
    steps = [
        lambda: browser.drag(0.8, 0.999),
        lambda: browser.press("Module", "#stack"),
        lambda: browser.press("Leave this out"),
        lambda: browser.press("Bottom up"),
        lambda: browser.frame(1, 0.9, press=True),
        lambda: browser.press("Total"),
        lambda: browser.search("e"),
    ]
    views = [view()]
    for step in steps:
        step()
        views.append(view())
        assert views[-1] != views[-2]
    browser.reload()
    link = browser.url()
    for before in reversed(views[1:]):
        assert view() == before
        browser.back()
    assert view() == views[0]
    browser.open(link)
    assert view() == views[-1]
    browser.open(link.partition("#")[0], "#from=x&to=-1&rows=1e99&only=%3D&zoom=..&tab=x&baseTo=NaN&stack=x")
    assert view() == views[0]


def test_it_follows_live(browser, serve, tmp_path):
    store = make_store(tmp_path / "store", site_second())
    serve(store)
    browser.press("Live")
    make_store(store, site_second(150), first=1)
    wait_until(lambda: "260 samples" in browser.text("summary"))
    browser.press("Live")
    assert "last=" not in browser.url()


def test_a_range_up_to_now_has_what_came_since_the_page_was_opened(browser, serve, tmp_path):
    make_store(tmp_path / "store", site_second())
    serve(store := make_store(tmp_path / "store", site_second(), first=1000))
    make_store(store, site_second(150), first=2000)
    browser.press("15m")
    wait_until(lambda: browser.text("summary") == "200.0 k/s cycles, 200 samples")


@pytest.mark.both_browsers
def test_source_and_instructions(browser, serve, tmp_path):
    serve(source_store(tmp_path / "store", tmp_path / "src"))
    browser.press("hot", "#table")
    browser.press("Source")
    assert browser.texts(".listing tr") == [str(tmp_path / "src/hot.c"), f"100.0% 1 {HOT_LINE}"]
    browser.press("Instructions")
    first = run("objdump", "-d", "--no-show-raw-insn", "--disassemble=hot", tmp_path / "src/app").stdout
    address, operation = first.partition("<hot>:\n")[2].split()[:2]
    assert browser.texts(".listing .hot")[0].startswith(f"100.0% {address[:-1]} {operation}")


def test_a_preview_is_refined(browser, serve, site):
    """The page's budgets are cut down to what this store has."""
    serve(site)
    browser.script("const get = fetch; window.fetch = (url, options) =>"
                   "  get(url.replace(/preview=(\\d+)KiB/, (_, size) => `preview=${size >> 4}`), options)")
    browser.press("Bottom up")
    read = int(browser.text("progress").removeprefix("Preview from ").partition(" of 40 windows")[0])
    assert read > 1
    browser.press("Read all")
    assert browser.text("progress") == "" and browser.frame(0, 0.5)[1].endswith("3,800 samples")


def test_a_slow_query_can_be_stopped(browser, serve, tmp_path):
    """Only the server gets the slow search, which the browser would take just as long over."""
    serve(slow_store(tmp_path / "store"))
    browser.script("const [slow] = arguments, get = fetch; window.fetch = (url, options) =>"
                   "  get(url.replace('search=x', 'search=' + encodeURIComponent(slow)), options);"
                   "location.hash = 'search=x'", SLOW_SEARCH)
    wait_until(lambda: browser.text("progress") == "Reading Stop")
    browser.type(Keys.ESCAPE)
    assert browser.texts(".failure") == ["The query was cancelled. Try again"]


@pytest.mark.both_browsers
def test_the_daemons_page_asks_for_the_token(browser, tmp_path, start_daemon):
    (tmp_path / "token").write_text("sesame")
    daemon = start_daemon(site_store(tmp_path / "store"), "--config", "/dev/null", "--keep", "9000d",
                          "--listen", "0", "--token-file", tmp_path / "token")
    browser.open(f"http://{daemon.status()['listen']}/", "#by=process")
    assert (browser.text("summary"), browser.text("wrong-token")) == ("", "")
    browser.type("sesam", Keys.ENTER)
    assert browser.text("wrong-token") == "That is not its token."
    browser.type("sesame", Keys.ENTER)
    browser.reload()
    assert browser.column("Samples") == {"mysqld": "1,800", "php": "1,200", "nginx": "800"}
    assert "sesame" not in browser.url()


@pytest.mark.both_browsers
def test_a_functions_verdict(browser, show, tmp_path):
    second = [function("chase", 1000, memory=0.7), function("add", 1000)]
    show(topdown_store(tmp_path / "store", *[second] * 4))
    assert [event for event in browser.texts("#events button") if event.startswith("topdown")] == []
    browser.press("add", "#table")
    assert browser.text("bound") == "Doing work"
    browser.press("chase", "#table")
    browser.press("Verdict")
    assert browser.texts("#bound, .bound") == ["Bound by memory"] * 2
    assert "up to 70.0% fewer cycles" in browser.text("verdict")
    assert [part.split(" \u00b1")[0] for part in browser.texts("#verdict .legend span")[::3]] == [
        "Work 30.0%", "Memory 70.0%"]


def test_without_cycles_there_is_no_verdict(browser, show, tmp_path):
    show(make_store(tmp_path / "store", [Samples("main work", 10, event="cpu-clock")]))
    browser.press("work", "#table")
    browser.press("Verdict")
    assert "needs the CPU's performance counters" in browser.text("verdict-box")
