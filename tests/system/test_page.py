# SPDX-License-Identifier: GPL-2.0-or-later
"""The page's graphs, tables, search and names, exported and served."""

import pytest
from browser import FRAME_HEIGHT, PHONE
from made_up import ODD_NAMES, Code, Samples, calls_store, make_store, odd_store, partial_store
from page_stores import site_store
from product import report, wait_until
from selenium.webdriver import Keys

PARSE = ["parse", "app", "Total 40.0%, 40.00 k/s, 40 samples", "Self 10.0%, 10.00 k/s, 10 samples"]
STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
# Each with what is left of it in little room.
LONG_NAMES = {
    f"std::map<{STRING}, {STRING} >::operator[]({STRING} const&)": "std::map::operator[]",
    f"std::ostream& std::operator<< <char, std::char_traits<char> >(std::ostream&, {STRING} const&)":
        "std::operator<<",
    f"Key::operator<(Key const&, {STRING}) const": "Key::operator<",
    f"Task::run({STRING})::{{lambda(int)#1}}::operator()(int) const": "{lambda(int)#1}::operator()",
    f"void (anonymous namespace)::sort<Ptr::operator->, {STRING} >(int*) [clone .cold]": "sort [clone .cold]",
    f"Handle<{STRING} >::operator bool() const": "Handle::operator bool",
}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return calls_store(tmp_path_factory.mktemp("calls"))


@pytest.mark.both_browsers
def test_the_flame_graph_both_ways_up(browser, show, calls):
    show(calls)
    assert browser.text("summary") == "100.0 k/s cycles, 100 samples"
    # By name: [truncated] has 12%, and then main's even 15%, parse 40% and walk 25%.
    assert [browser.frame(2, 0.05)[0], browser.frame(3, 0.8)[0], browser.frame(3, 0.5)] == [
        "[truncated]", "walk", PARSE]
    browser.frame(3, 0.5, press=True)
    assert browser.frame(3, 0.8) == PARSE and browser.frame(4, 0.1)[0] == "memcpy"
    browser.press("Reset zoom")
    browser.press("Turn the graph over")
    assert [browser.frame(-1, 0.5)[0], browser.frame(-4, 0.5)] == ["all", PARSE]
    browser.press("Turn the graph over")
    browser.press("Bottom up")
    # By name: memcpy has 50%, of which parse called 30 and walk 20.
    assert browser.frame(1, 0.2) == ["memcpy", "libc.so", "Total 50.0%, 50.00 k/s, 50 samples"]
    assert browser.frame(2, 0.4)[::2] == ["walk", "Total 20.0%, 20.00 k/s, 20 samples"]


def test_search(browser, show, calls):
    show(calls)
    for search, words in [("/^(ODD|poll)$/", "23.0% match"), ("/(/", "That is no regular expression"),
                          ("(", "No match"), ("=wal", "No match"), ("WALK", "37.0% match")]:
        assert browser.search(search) == words
    assert browser.colour(3, 0.8)[3] == 255 > browser.colour(3, 0.5)[3]
    assert list(browser.column("Samples")) == ["walk"]
    browser.search("/^ODD$/")
    assert list(browser.column("Samples")) == ["odd"]


def test_tables_and_events(browser, show, calls):
    show(calls)
    assert list(browser.column("Samples").items())[:2] == [("memcpy", "50"), ("walk", "17")]
    # Wilson's interval for 50 of 100 is from 40.4% to 59.6%.
    assert browser.table()[0]["Self"] == "50.0% \u00b19.6"
    browser.press("Total")
    assert list(browser.column("Total").items())[:4] == [
        ("main", "80.0%"), ("memcpy", "50.0%"), ("parse", "40.0%"), ("walk", "37.0%")]
    browser.press("Total")
    assert list(browser.column("Total"))[0] == "poll"
    browser.press("Function", "#table")
    assert list(browser.column("Total"))[-3:] == ["parse", "poll", "walk"]
    browser.press("dcache-miss/s")
    assert list(browser.column("dcache-miss/s").items())[0] == ("parse", "70.00")
    browser.press("Module", "#groups")
    assert browser.column("Total").items() >= {"app": "100.0%", "libc.so": "50.0%"}.items()
    browser.press("dcache-miss")
    assert browser.frame(3, 0.9)[:3] == ["parse", "app", "Total 100.0%, 70.00/s, 10 samples"]


def test_a_click_filters(browser, show, calls):
    show(calls)
    browser.press("other", "#series")
    assert (browser.texts(".chip"), browser.column("Samples")) == (["process other"], {"poll": "8"})
    browser.press("Remove process other")
    browser.press("Module", "#groups")
    browser.press("libc.so", "#table")
    assert browser.text("summary") == "50.00 k/s cycles, 50 samples"
    browser.press("Remove module libc.so")
    browser.press("Function", "#groups")
    browser.press("Leave this out")
    assert browser.texts(".chip") == ["not function memcpy"] and "50 samples" in browser.text("summary")
    browser.press("walk", "#table")
    browser.press("Only its stacks")
    assert "17 samples" in browser.text("summary")


def test_callers_and_callees(browser, show, calls):
    def neighbours():
        return [(words[2], words[0]) for words in map(str.split, browser.texts(".neighbour"))]

    show(calls)
    browser.press("walk", "#table")
    assert [each.split()[-4] for each in browser.texts("#figures > div")] == ["17.0%", "37.0%"]
    # Of its 37 samples, 32 were called by itself, 25 by main, and 12 lack their outer callers.
    assert neighbours() == [("walk", "86.5%"), ("main", "67.6%"), ("[truncated]", "32.4%"),
                            ("walk", "86.5%"), ("memcpy", "54.1%")]
    browser.click("#calls > :last-child .neighbour:last-child")
    assert browser.text("function-name") == "memcpy"
    assert neighbours() == [("parse", "60.0%"), ("walk", "40.0%")]


def test_a_row_is_one_function(browser, show, tmp_path):
    """A process, a module and two functions are all called `app`, and one of those lies deep in the graph."""
    chain = " ".join(f"step{depth}" for depth in range(60))
    show(make_store(tmp_path / "store", [Samples(f"main {chain} app", 30), Samples("main libb.so:app", 10),
                                         Samples("main work", 60)]))
    rows = browser.table()
    browser.press("app", "#table")
    assert browser.text("matches") == "30.0% in the chosen function"
    assert browser.table() == rows and len(browser.texts("tr.chosen")) == 1
    top, height = browser.script("const port = document.querySelector('.port');"
                                 "return [port.scrollTop, port.clientHeight]")
    assert top <= 63 * FRAME_HEIGHT < top + height
    assert browser.search("=app") == '30.0% match in app; for its namesake, add " in libb.so"'
    assert browser.search("=app in libb.so") == "10.0% match"
    assert [(row["Function"], row["Module"]) for row in browser.table()] == [("app", "libb.so")]


def test_long_names_and_operators_can_be_read(browser, export, tmp_path):
    export(make_store(tmp_path / "store", [Samples([Code("main"), Code(name)], 10) for name in LONG_NAMES]))
    browser.script("const draw = CanvasRenderingContext2D.prototype.fillText; window.drawn = [];"
                   "CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {"
                   "  window.drawn.push(text); draw.call(this, text, ...place); }")
    browser.press("Turn the graph over")
    drawn = browser.script("return window.drawn")
    assert [short for short in LONG_NAMES.values() if not any(text.endswith(short) for text in drawn)] == []
    assert sorted(browser.texts("#table .own")) == sorted(
        ["operator[]", "operator<<", "operator<", "operator()", "sort", "operator bool", "main"])
    assert browser.script(
        "return [...document.querySelectorAll('#table .own')].every(own =>"
        "  own.getBoundingClientRect().right <= own.closest('td').getBoundingClientRect().right)")
    browser.click("#table .row")
    assert browser.text("function-name") in LONG_NAMES


def test_names_stay_text(browser, show, tmp_path):
    show(odd_store(tmp_path / "store"))
    hits = {row["Function"]: int(row["Samples"]) for row in browser.table() if row["Samples"] != "0"}
    assert sorted(hits.values()) == list(range(1, len(ODD_NAMES) + 1))
    assert all(hits[name] == number + 1 for number, name in enumerate(ODD_NAMES) if name.isprintable())
    assert hits[r"\x1b[31mred\xe2\x80\xae"] == 7
    assert ODD_NAMES[0] in "".join(browser.in_timeline(0.999))
    browser.press(ODD_NAMES[2], "#table")
    assert browser.text("function-name") == ODD_NAMES[2]
    browser.press("Process", "#groups")
    browser.press(ODD_NAMES[0], "#table")
    assert browser.text("summary").endswith(", 1 sample")
    assert browser.script("return [document.scripts.length, document.images.length, document.title]") == [
        2, 0, "the whole machine on example - pmcsample"]


def test_idle_and_unsampled(browser, export, tmp_path):
    store = partial_store(tmp_path / "store")
    export(store)
    assert browser.text("summary") == "100.0 k/s cycles, 30 samples"
    assert browser.column("Self") == {"[unsampled]": "70.0%", "work": "30.0%", "main": "0.0%"}
    export(store, "--idle")
    assert browser.text("summary") == "110.0 k/s cycles, 40 samples"
    export(store, "--until", "2001-01-01")
    assert "no samples are stored" in browser.text("warnings")


def test_a_limit_sums_up_the_other_stacks(browser, export, calls):
    export(calls, "--limit", "1", "-e", "cycles")
    assert browser.column("Samples") == {"[other stacks]": "70", "memcpy": "30", "main": "0", "parse": "0"}


@pytest.mark.both_browsers
def test_a_damaged_file_says_so(browser, export, calls):
    page = export(calls)
    assert browser.text("unready") == ""
    whole = page.read_text()
    for end in ("</style>", '"packed"', "class App", "</script>\n</body>"):
        page.write_text(whole[:whole.index(end)])
        browser.driver.visit("about:blank")
        browser.driver.visit(page.as_uri())
        assert "cut short" in browser.text("unready")
    page.write_text(whole.replace('"packed":"H4sI', '"packed":"AAAA'))
    browser.open(page)
    assert "damaged" in browser.text("unready")
    browser.driver.errors()  # A browser may report the script that stops short.


@pytest.mark.both_browsers
def test_it_follows_the_scheme(browser, export, calls):
    export(calls)
    for scheme, fits in [("dark", range(330)), ("light", range(450, 766))]:
        browser.driver.set_scheme(scheme)
        wait_until(lambda: sum(browser.colour(3, 0.5)[:3]) in fits)
        background = browser.script("return getComputedStyle(document.body).backgroundColor")
        assert sum(map(int, background[4:-1].split(","))) in fits


@pytest.mark.both_browsers
def test_the_keyboard_alone(browser, serve, tmp_path):
    def tab_to(selector):
        for _ in range(60):
            browser.type(Keys.TAB)
            if browser.script("return document.activeElement.matches(arguments[0])", selector):
                return
        raise AssertionError(f"Tab never comes to {selector}")

    serve(site_store(tmp_path / "store"))
    tab_to("#timeline")
    browser.type(Keys.END)
    browser.type(Keys.LEFT, Keys.LEFT, shift=True)
    browser.type(Keys.ENTER)
    assert browser.text("summary") == "200.0 k/s cycles, 600 samples"
    tab_to("#flame")
    browser.type(Keys.DOWN, Keys.DOWN, Keys.DOWN)
    assert browser.tip()[0] == "query" and "Total 75.0%" in browser.text("spoken")
    browser.type(Keys.ENTER)
    assert browser.text("function-name") == "query" and browser.text("unzoom")
    browser.type(Keys.ESCAPE)
    tab_to("#table th:first-child button")
    browser.type(Keys.ENTER)
    tab_to("#table .row")
    browser.type(Keys.DOWN, Keys.ENTER)
    assert browser.text("function-name") == "main"
    browser.type("/", "rend")
    assert browser.text("matches") == "15.0% match"
    browser.type(Keys.ESCAPE)
    assert len(browser.table()) == len(report(tmp_path / "store", "--by", "function")["events"][0]["rows"])


@pytest.mark.both_browsers
def test_a_phone(browser, serve, tmp_path):
    browser.driver.resize(*PHONE)
    serve(site_store(tmp_path / "store"))
    browser.drag(0.8, 0.999, pointer="touch")
    assert browser.text("summary") == "200.0 k/s cycles, 2,000 samples"
    browser.frame(4, 0.3, press=True, pointer="touch")
    assert browser.text("function-name") == "search"
    browser.press("Use as base")
    too_wide = browser.script(
        "const width = document.documentElement.clientWidth;"
        "return [...document.querySelectorAll('html, #table, .card')]"
        ".filter(each => each.scrollWidth > width || each.getBoundingClientRect().right > width)"
        ".map(each => each.id)")
    assert too_wide == []
    assert browser.box("#table td")["width"] > 100
    browser.script("scrollTo(0, 0)")
