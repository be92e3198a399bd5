#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Counts the false alarms and the catches of diff --fail-above, on a busy machine."""

import argparse
import collections
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, PMCCTL, cost_of, output, running_loop  # noqa: E402

THIRDS = BUILD / "tests/bin/thirds"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=0.3, help="a run's CPU time")
    parser.add_argument("--frequency", type=int, default=4999)
    parser.add_argument("--fail-above", default="10")
    parser.add_argument("--loops", type=int, default=os.cpu_count(), help="how many run beside it")
    options = parser.parse_args()
    rounds = round(options.seconds * 1000 / cost_of(THIRDS, 1000, 0).seconds)

    def record(store, percent):
        shutil.rmtree(store, ignore_errors=True)
        output(PMCCTL, "record", "-o", store, "-e", "cpu-clock", "-F", options.frequency, "--repeat", 5,
               "--", THIRDS, rounds, percent)
        return store

    def gate(base, new):
        words = [PMCCTL, "diff", "--base-dir", base, "--dir", new, "--fail-above", options.fail_above]
        return subprocess.run(words, capture_output=True).returncode

    equal, slower = collections.Counter(), collections.Counter()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, contextlib.ExitStack() as loops:
        work = Path(scratch)
        for number in range(options.loops):
            (work / f"loop{number}").mkdir()
            loops.enter_context(running_loop(work / f"loop{number}"))
        # Each recording of equal work is the base of the next two comparisons.
        base = record(work / "1", 0)
        for number in range(options.comparisons):
            slower[gate(base, record(work / "slower", 20))] += 1
            same = record(work / str(number % 2), 0)
            equal[gate(base, same)] += 1
            base = same
    count = options.comparisons
    alarms, catches = count - equal[0], slower[1]
    print(f"Equal work: {alarms} false alarms in {count}, {equal[3]} of them without a verdict "
          f"(at most 5%: {'met' if alarms <= 0.05 * count else 'MISSED'})")
    print(f"A fifth slower: {catches} catches in {count} "
          f"(at least 90%: {'met' if catches >= 0.9 * count else 'MISSED'})")


if __name__ == "__main__":
    main()
