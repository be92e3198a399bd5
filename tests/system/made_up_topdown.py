# SPDX-License-Identifier: GPL-2.0-or-later
"""Stores of a Zen 4's top-down events, whose shares are known by construction."""

from made_up import SECOND, Code, Samples, make_store

WIDTH = 6
LEVEL1 = ["retired", "dispatched", "frontend", "backend", "sibling"]
LEVEL2 = ["load-stalls", "stalls", "returns"]


def term(name):
    return f"topdown.zen4.{name}"


def clock(names, *portable):
    return "topdown.turn({})".format("+".join([*(f"zen4.{name}" for name in names), *portable]))


CLOCKS = clock(LEVEL1), clock(LEVEL2, "instructions", "dcache-miss")
ROTATING = [*map(term, LEVEL1 + LEVEL2), *CLOCKS, "instructions", "dcache-miss"]


def function(name, samples, memory=0, core=0, branches=0, frontend=0, sibling=0, cpi=1, returns=0, misses=0,
             in_level1=.5, caller="main", process="app"):
    """One window's Samples for so many samples of cycles. What is not a stall is work. `returns` and `misses`
    are for each cycle, and `in_level1` is the part of the cycles that fall into level 1's turns. Three
    quarters of the cycles are at offset 8."""
    work = 1 - memory - core - branches - frontend - sibling
    first, second = samples * in_level1, samples * (1 - in_level1)
    slots = [work, work + branches, frontend, memory + core, sibling]
    amounts = [("cycles", samples, 1000), (CLOCKS[0], first, 1000), (CLOCKS[1], second, 1000),
               *((term(each), first * share, 1000 * WIDTH) for each, share in zip(LEVEL1, slots)),
               (term("load-stalls"), second * memory, 1000), (term("stalls"), second * (memory + core), 1000),
               (term("returns"), second * returns * 100, 10), ("instructions", second / cpi, 1000),
               ("dcache-miss", second * misses * 10, 100)]
    start = 4096 * (1 + sum(name.encode()))
    places = [[Code(caller), Code(name, start=start, size=64, offset=start + offset)] for offset in (8, 32)]
    lines = []
    for event, count, weight in amounts:
        hot = round(count * 3 / 4)
        lines += [Samples(place, part, weight, event, process)
                  for place, part in zip(places, (hot, round(count) - hot)) if part > 0]
    return lines


def topdown_store(store, *windows):
    """Each window is a list of what function() gives."""
    samples = [[each for lines in window for each in lines] for window in windows]
    half = dict.fromkeys(ROTATING, SECOND // 2)
    return make_store(store, *samples, events=["cycles", *ROTATING],
                      active=dict.fromkeys(range(len(windows)), half))
