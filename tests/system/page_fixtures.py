# SPDX-License-Identifier: GPL-2.0-or-later
"""The browsers of the page's tests. The usual run has Chromium in light, and Firefox in dark for the tests
that are marked `both_browsers`. `scripts/test browsers` has every test in all four, and leaves screenshots in
build/screenshots."""

import contextlib
import re

import pytest
from browser import WIDE, Browser
from product import ROOT, pmcctl
from served import serving

LOOKS = ["chromium-light", "firefox-dark", "chromium-dark", "firefox-light"]


def choose_looks(metafunc):
    if "look" not in metafunc.fixturenames:
        return
    usual = LOOKS[:2 if metafunc.definition.get_closest_marker("both_browsers") else 1]
    metafunc.parametrize("look", [pytest.param(look, marks=[] if look in usual else pytest.mark.thorough)
                                  for look in LOOKS])


@pytest.fixture(scope="module")
def started_browsers():
    with contextlib.ExitStack() as stack:
        started = {}
        yield lambda name: started.get(name) or started.setdefault(name, stack.enter_context(Browser(name)))


@pytest.fixture
def browser(started_browsers, look, request):
    name, scheme = look.split("-")
    browser = started_browsers(name)
    browser.scheme = scheme
    browser.driver.set_scheme(scheme)
    browser.driver.errors()
    yield browser
    folder = ROOT / "build/screenshots"
    folder.mkdir(exist_ok=True)
    title = re.sub(r"\W+", "-", request.node.name).strip("-")
    (folder / f"{title}.png").write_bytes(browser.driver.screenshot())
    errors = browser.driver.errors()
    browser.driver.visit("about:blank")
    if browser.script("return innerWidth") != WIDE[0]:
        browser.driver.resize(*WIDE)
    assert errors == []


@pytest.fixture
def export(browser, tmp_path):
    """export(store, *flags) opens its exported page, and gives the file."""
    def open_page(store, *flags):
        pmcctl("export", "--dir", store, "-o", tmp_path / "page.html", *flags)
        browser.open(tmp_path / "page.html")
        assert browser.fetched() == []
        return tmp_path / "page.html"

    return open_page


@pytest.fixture
def serve(browser):
    """serve(store, *flags) opens its served page, and gives the URL."""
    with contextlib.ExitStack() as stack:
        def open_page(store, *flags):
            url = stack.enter_context(serving(store, *flags))
            browser.open(url)
            return url

        yield open_page


@pytest.fixture(params=["export", "serve"])
def show(request):
    """Each of those two in turn."""
    return request.getfixturevalue(request.param)
