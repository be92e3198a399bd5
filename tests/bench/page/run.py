#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""How quick the exported page is at 100,000 different stacks, beside a page of 100."""

import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "system")]
from made_up import Code, Samples, make_store  # noqa: E402
from measuring import PMCCTL, cost_of  # noqa: E402
from timed_browser import TimedBrowser  # noqa: E402

FUNCTIONS = 20_000
WINDOWS = 100
# Each is done seven times, and gets the number of its turn.
ACTIONS = {
    "select a range": lambda browser, turn: browser.drag(0.05, 0.95),
    "turn the stacks round": lambda browser, turn: browser.press(["Top down", "Bottom up"][turn % 2]),
    "zoom": lambda browser, turn: browser.frame(0 if turn % 2 else 3, 0.5, press=True),
    "search": lambda browser, turn: browser.search(f"method_{turn}" * (turn % 2)),
    "sort": lambda browser, turn: browser.press(["Total", "Self"][turn % 2]),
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
    """The median time to act, lay the page out and draw it."""
    times = []
    for turn in range(7):
        action(browser, turn)
        times.append(browser.last_step()[0])
    return statistics.median(times)


def measure(browser, store, count):
    samples = random_stacks(count)
    make_store(store, *(samples[window::WINDOWS] for window in range(WINDOWS)))
    page = store / "page.html"
    figures = {"export, CPU ms": 1000 * cost_of(PMCCTL, "export", "--dir", store, "-o", page).seconds}
    figures["size, KiB"] = page.stat().st_size / 1024
    figures["open, ms"] = milliseconds(browser, lambda browser, turn: browser.open(page))
    figures.update({f"{name}, ms": milliseconds(browser, action) for name, action in ACTIONS.items()})
    assert browser.driver.errors() == []
    return figures


def main():
    with TimedBrowser() as browser, tempfile.TemporaryDirectory() as work:
        small, large = (measure(browser, Path(work) / str(count), count) for count in (100, 100_000))
    print(f"{'stacks':<24}{100:>9}{100_000:>9}")
    for name in small:
        print(f"{name:<24}{small[name]:9.0f}{large[name]:9.0f}")


if __name__ == "__main__":
    main()
