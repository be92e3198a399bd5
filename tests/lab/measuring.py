# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests and readings for the tests of events, counting and markers."""

from pathlib import Path

import bounds

PROGRAMS = Path(__file__).parent / "programs"

# How each way of sampling is brought about, and the flags that insist on it.
WAYS = {
    "msr": ("sysctl kernel.nmi_watchdog=0; insmod pmcsample.ko", "--backend msr"),
    "kernel": ("insmod pmcsample.ko", "--backend kernel"),
    "perf": ("true", "--source perf"),
}

# What programs/ratios.c does for each of its TURNS, summed over its three functions.
RATIOS_TURN = {
    "instructions": 21, "cycles": 21 + 20 + 10, "loads": 4, "stores": 2, "branches": 4, "branch-misses": 1,
    "dcache-access": 6, "dcache-miss": 1,
}


def boot(lab, way=None, **choices):
    """A guest that counts time in instructions, with `ratios` on its PATH."""
    guest = lab.boot(exact=True, **choices)
    guest.install_c(PROGRAMS / "ratios.c")
    if way:
        guest.run(WAYS[way][0])
    return guest


def by_name(things):
    return {thing["name"]: thing for thing in things}


def report(guest, flags=""):
    return guest.run(f"pmcctl report --format json --limit 0 {flags}").json()


def totals(guest, key, flags=""):
    """The first event's total for each value of one --by key."""
    return {row[key]: row["total"] for row in report(guest, f"--by {key} {flags}")["events"][0]["rows"]}


def assert_shares(event, millions, allowance=0):
    """Those of `shares MILLIONS`, in an event's rows by function. A million is ten rounds."""
    rows = {row["function"]: row for row in event["rows"]}
    total, samples = (sum(row[key] for row in rows.values()) for key in ("total", "samples"))
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert rows[name]["total"] / total == bounds.share(share, samples, 10 * millions, allowance)


def wait_for(condition, tries=1000):
    """The condition must run something in the guest, or its clock stands still."""
    assert any(condition() for _ in range(tries)), "it never happened"
