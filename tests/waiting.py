# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of off-cpu share, on this machine and in the lab."""

import json
from collections import Counter

import pytest

MS = 1_000_000
# What the program measures itself is the truth, and this is how far a figure may be from it.
PROMISED = 0.15
# Why each of the workload's functions blocks.
REASONS = {"short_sleeps": "sleep", "long_sleep": "sleep", "empty_poll": "sleep", "contend": "lock",
           "pipe_reads": "other", "socket_reads": "network", "late_wakeups": "sleep", "disk_writes": "disk"}


def measured_in(output):
    """The lines that the workload has printed, by function."""
    return {line["name"]: line for line in map(json.loads, output.splitlines())}


def totals_by(key, report):
    totals = Counter()
    for row in report["events"][0]["rows"]:
        totals[row[key]] += row["total"]
    return totals


def assert_as_measured(reasons, measured):
    """`reasons` are the totals of one function."""
    assert reasons.total() == pytest.approx(measured["off"], rel=PROMISED), reasons
    blocked = reasons.total() - reasons["cpu"]
    assert reasons[REASONS[measured["name"]]] > (1 - PROMISED) * blocked, reasons
    assert reasons["cpu"] == pytest.approx(measured["ready"], abs=PROMISED * measured["off"]), reasons


def quota_script(folder, share):
    """Shell commands that make a cgroup with a quota, in either version."""
    return (f"mkdir {folder}; if [ -e {folder}/cpu.max ]; then echo {int(share * 100000)} >{folder}/cpu.max; "
            f"else echo {int(share * 100000)} >{folder}/cpu.cfs_quota_us; fi")


def stopped_in(cpu_stat):
    """The nanoseconds for which a cgroup's queues were stopped."""
    figures = {name: int(value) for name, value in map(str.split, cpu_stat.splitlines())}
    return figures.get("throttled_time", 0) + figures.get("throttled_usec", 0) * 1000
