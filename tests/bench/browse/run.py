#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Walks from the generated month of a 64-CPU host to one function in the served page, and times each step."""

import argparse
import collections
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import PMCCTL, output  # noqa: E402
from store.run import HOUR, generate_month  # noqa: E402
from timed_browser import TimedBrowser  # noqa: E402
from served import serving  # noqa: E402

MOST_MILLISECONDS = 1000


def compare_with_the_time_before(browser):
    browser.type("c")
    browser.choose("base-side", "As long")
    browser.press("Compare", "dialog")


def steps(browser, url):
    return {
        "Open the month": lambda: browser.open(url),
        "Stack by container": lambda: browser.press("Container", "#stack"),
        "Table by container": lambda: browser.press("Container", "#groups"),
        "Table by function": lambda: browser.press("Function", "#groups"),
        "Sort by total": lambda: browser.press("Total"),
        "Bottom up": lambda: browser.press("Bottom up"),
        "Top down": lambda: browser.press("Top down"),
        "Search": lambda: browser.search("request_17("),
        "Clear the search": lambda: browser.search(""),
        "Filter by a container": lambda: browser.click("#series button"),
        "Back": browser.back,
        "Drag to a week": lambda: browser.drag(0.75, 0.999),
        "Compare with the week before": lambda: compare_with_the_time_before(browser),
        "Remove the base": lambda: browser.click(".chip.base > :last-child"),
        "The last day": lambda: browser.press("24h"),
        "The last hour": lambda: browser.press("1h"),
        "Drag to three minutes": lambda: browser.drag(0.95, 0.999),
        "Click one window": lambda: browser.in_timeline(0.9, press=True),
        "Zoom the graph": lambda: browser.frame(2, 0.03, press=True),
        "Callers and callees": lambda: browser.click("#table .row"),
        "Source": lambda: browser.press("Source"),
        "Only a function's stacks": lambda: browser.press("Only its stacks"),
        "Reload": browser.reload,
    }


def report_milliseconds(store):
    began = time.monotonic()
    output(PMCCTL, "report", "--dir", store)
    return 1000 * (time.monotonic() - began)


def measure(store, rounds):
    figures, peers = collections.defaultdict(list), []
    with serving(store) as url, TimedBrowser() as browser:
        for _ in range(rounds):
            peers.append(report_milliseconds(store))
            for name, step in steps(browser, url).items():
                step()
                figures[name].append(browser.last_step())
                failures = browser.texts(".failure")
                # The generated programs have no files, which a query learns when it has read their samples.
                assert all("libpart" in failure for failure in failures), (name, failures)
            assert browser.driver.errors() == []
    peer = statistics.median(peers)
    print(f"pmcctl report by module over the month takes {peer:.0f} ms. Medians of {rounds}:")
    print(f"{'':<30}{'ms':>6}{'ratio':>7}{'with changes':>14}{'KiB':>6}")
    for name, runs in figures.items():
        shown, found, size = map(statistics.median, zip(*runs))
        verdict = "met" if shown <= MOST_MILLISECONDS else "MISSED"
        print(f"{name:<30}{shown:6.0f}{shown / peer:7.1f}{found:14.0f}{size:6.0f}  {verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keep the month in this folder, or use the one there")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        store = (options.work or Path(scratch)) / "month"
        if not store.exists():
            store.parent.mkdir(exist_ok=True)
            generate_month(store, int(time.time()) // HOUR * HOUR)
        measure(store, options.rounds)


if __name__ == "__main__":
    main()
