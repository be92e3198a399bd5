#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""How quick the exported page is at 100,000 different stacks, beside a page of 100."""

import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "system")]
from browser import Browser  # noqa: E402
from made_up import Code, Samples, make_store  # noqa: E402
from measuring import PMCCTL, cost_of  # noqa: E402

FUNCTIONS = 20_000
WINDOWS = 100
ACTIONS = {
    "select a range": "const t = $('timeline'), x = 100 + 20 * turn; t.setPointerCapture = () => {};"
    "t.onpointerdown({button: 0, offsetX: x}); t.onpointerup({offsetX: x + 800})",
    "switch the event": "$('events').children[0].click()",
    "zoom": "$('flame').onclick({offsetX: 600, offsetY: turn % 2 ? 5 : 60})",
    "search": "$('search').value = 'method_' + turn; $('search').oninput()",
    "sort": "$('search').value && ($('search').value = '', $('search').oninput(), start = performance.now());"
    "document.querySelectorAll('th button')[turn % 5].click()",
}


def random_stacks(count):
    """Walks of 10 to 40 calls through a call graph in which each function has a favourite callee."""
    dice = random.Random(1)
    codes = [
        Code(f"space::Class{n % 97}::method_{n}(int)", f"lib{n % 13}.so", 64 * n, 64, 64 * n)
        for n in range(FUNCTIONS)
    ]
    callees = [dice.sample(range(FUNCTIONS), 4) for _ in codes]
    stacks = set()
    while len(stacks) < count:
        stack = [0]
        for choice in dice.choices(range(4), (80, 12, 5, 3), k=dice.randint(9, 39)):
            stack.append(callees[stack[-1]][choice])
        stacks.add(tuple(stack))
    return [Samples([codes[n] for n in stack]) for stack in sorted(stacks, key=hash)]


def milliseconds(browser, action):
    """The median time to act, lay the page out and draw its canvas."""
    script = (
        "const $ = id => document.getElementById(id), turn = arguments[0]; let start = performance.now();"
        f"{action}; document.body.offsetHeight; $('flame').getContext('2d').getImageData(0, 0, 1, 1);"
        "return performance.now() - start"
    )
    return statistics.median(browser.script(script, turn) for turn in range(1, 8))


def measure(browser, store, count):
    samples = random_stacks(count)
    make_store(store, *(samples[window::WINDOWS] for window in range(WINDOWS)))
    page = store / "page.html"
    figures = {"export, CPU ms": 1000 * cost_of(PMCCTL, "export", "--dir", store, "-o", page).seconds}
    figures["size, KiB"] = page.stat().st_size / 1024
    figures["open, ms"] = statistics.median(browser.open(page) for _ in range(3))
    figures.update({f"{name}, ms": milliseconds(browser, action) for name, action in ACTIONS.items()})
    assert browser.problems() == []
    return figures


def main():
    browser = Browser()
    try:
        with tempfile.TemporaryDirectory() as work:
            small, large = (measure(browser, Path(work) / str(count), count) for count in (100, 100_000))
    finally:
        browser.driver.quit()
    print(f"{'stacks':<24}{100:>9}{100_000:>9}")
    for name in small:
        print(f"{name:<24}{small[name]:9.0f}{large[name]:9.0f}")


if __name__ == "__main__":
    main()
