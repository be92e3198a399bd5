# SPDX-License-Identifier: GPL-2.0-or-later
"""Stores of a Zen's top-down events, whose shares are known by construction."""

from made_up import SECOND, Code, Samples, make_store

WIDTHS = {"zen4": 6, "zen5": 8}
LEVEL1 = ["retired", "dispatched", "frontend", "backend", "sibling"]
LEVEL2 = ["load-stalls", "stalls", "returns"]


def start_of(name):
    return 4096 * (1 + sum(name.encode()))


def function(name, samples, memory=0, core=0, branches=0, frontend=0, sibling=0, cpi=1, returns=0, misses=0,
             in_level1=.5, caller="main", process="app", family="zen4", mode="", hottest=8):
    """One window's Samples for so many samples of cycles. What is not a stall is work. `returns` and `misses`
    are for each cycle, and `in_level1` is the part of the cycles that fall into level 1's turns. Three
    quarters of the cycles are at the offset `hottest`."""
    def clock(terms, *portable):
        return "topdown.turn({})".format("+".join([*(f"{family}.{term}" for term in terms), *portable]))

    work = 1 - memory - core - branches - frontend - sibling
    first, second = samples * in_level1, samples * (1 - in_level1)
    slots = [work, work + branches, frontend, memory + core, sibling]
    prefix = f"topdown.{family}."
    amounts = [("cycles", samples, 1000), (clock(LEVEL1), first, 1000),
               (clock(LEVEL2, "instructions", "dcache-miss"), second, 1000),
               *((prefix + term, first * share, 1000 * WIDTHS[family]) for term, share in zip(LEVEL1, slots)),
               (prefix + "load-stalls", second * memory, 1000),
               (prefix + "stalls", second * (memory + core), 1000),
               (prefix + "returns", max(second * returns * 100, 1), 10),
               ("instructions", second / cpi, 1000),
               ("dcache-miss", second * misses * 10, 100)]
    start = start_of(name)
    places = [[Code(caller), Code(name, start=start, size=64, offset=start + offset)]
              for offset in (hottest, 32)]
    lines = []
    for event, count, weight in amounts:
        hot = round(count * 3 / 4)
        lines += [Samples(place, part, weight, event + mode, process)
                  for place, part in zip(places, (hot, round(count) - hot))]
    return lines


def topdown_store(store, *windows, first=0, lost=0):
    """Each window is a list of what function() gives. Every event but cycles counts for half of the time."""
    events = list(dict.fromkeys(each.event for window in windows for lines in window for each in lines))
    samples = [[each for lines in window for each in lines if each.count > 0] for window in windows]
    active = dict.fromkeys(range(len(windows)), dict.fromkeys(events[1:], SECOND // 2))
    return make_store(store, *samples, events=events, active=active, first=first, lost=lost)
