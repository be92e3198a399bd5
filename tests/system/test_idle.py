# SPDX-License-Identifier: GPL-2.0-or-later
"""Idle CPUs on this machine's cpu-clock, against the kernel's own accounting."""

import json
import os

import bounds
import pytest
from product import pmcctl, report, samples_by


@pytest.mark.parametrize("stacks", ["none", "fp"])
def test_the_total_is_the_time_that_was_not_idle(root, store, stacks):
    pmcctl("record", "-o", store, "-a", "-e", "cpu-clock", "--stacks", stacks, "--duration", "1500ms")
    work, everything = report(store), report(store, "--idle")
    (event,), (whole,) = work["events"], everything["events"]
    idle = sum(row["total"] for row in whole["rows"] if row["module"] == "[idle]")
    # Other tests may keep the CPUs busy or not; /proc/stat tells which.
    accounted = sum(cpu["idle_seconds"] for cpu in work["cpus"])
    # /proc/stat counts in hundredths, and takes an idle CPU's interrupts for idle time.
    allowance = (0.02 + 0.02 * 1.5) * os.cpu_count()
    chance = bounds.edge_error(whole["samples"]) / whole["frequency"]
    assert idle / 1e9 == pytest.approx(accounted, abs=chance + allowance)
    assert event["total"] == event["unfiltered_total"] == whole["total"] - idle
    assert event["samples"] + event["idle_samples_left_out"] == whole["samples"]

    assert "[idle]" not in json.dumps(report(store, "--by", "process,function")["events"])
    assert "idle" not in samples_by(store, "context")
    assert sum(row["total"] for row in report(store, "--by", "time")["events"][0]["rows"]) == event["total"]
    for flags, expected in ([], event), (["--idle"], whole):
        lines = pmcctl("export", "--dir", store, "--format", "folded", "--hits", *flags).stdout.splitlines()
        assert sum(int(line.split()[-1]) for line in lines) == expected["samples"]
