#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether --max-overhead holds, by the kernel's accounts of the daemon and its symbolizer."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, PMCCTL, daemon, output, running, running_loop, show, status_of  # noqa: E402

PROGRAMS = BUILD / "tests/bin"
SPAN = 15
CAP = 1

Reading = namedtuple("Reading", "time cpu_seconds overhead")


def cpu_seconds(pid):
    """Of a process with all its descendants, living and dead."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        children = [child for thread in threads for child in (thread / "children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def watch(store, seconds):
    """A reading for each second."""
    began = time.monotonic()
    for second in range(seconds + 1):
        time.sleep(max(0, began + second - time.monotonic()))
        status = status_of(store)
        yield Reading(time.monotonic(), cpu_seconds(status["pid"]), status["overhead"])


def percent_between(before, after):
    """No account has the interrupts, so those are the daemon's own figure for the same span."""
    taken = (after.cpu_seconds - before.cpu_seconds) / (after.time - before.time) / os.cpu_count()
    return 100 * taken + after.overhead["interrupts_percent"]


def rate_of(reading):
    return reading.overhead["rates"][0]["frequency"]


def judge(title, readings):
    spans = [percent_between(before, after) for before, after in zip(readings[5:], readings[5 + SPAN:])]
    rates = [rate_of(reading) for reading in readings[SPAN:]]
    own = statistics.mean(reading.overhead["percent"] for reading in readings[5 + SPAN:])
    print(f"{title}: {min(rates)} to {max(rates)} Hz, median {statistics.median(rates):.0f}; mean cost "
          f"{statistics.mean(spans):.2f}%, and {own:.2f}% by its own status")
    show(f"{title}, dearest {SPAN} s", max(spans), CAP, "%", 1)


def measure_flood(work, seconds):
    """10 kHz of deep stacks on one busy CPU."""
    store = work / "flood"
    with daemon(store, "-e", "cpu-clock", "-F", 10000, "--max-overhead", CAP):
        with running("taskset", "-c", 0, PROGRAMS / "recursion", 200, 10**9, cwd=work):
            output(PMCCTL, "start", "--dir", store)
            readings = list(watch(store, seconds))
            output(PMCCTL, "mark", "--dir", store, "end")
        judge("Asked for 10 kHz", readings)
        print("  The rate in each second:", *map(rate_of, readings[:SPAN + 1]))
        report = output(PMCCTL, "report", "--dir", store, "--until", "mark:end", "--cpu", 0,
                        "--by", "cpu", "--format", "json")
    print(f"  The busy CPU reads as {json.loads(report)['events'][0]['rows'][0]['per_second'] / 1e9:.3f}")


def measure_recovery(work, seconds):
    """A period of page faults is lengthened while a program makes very many, and comes back after that."""
    store = work / "recovery"

    def periods(length):
        return [reading.overhead["rates"][0]["period"] for reading in watch(store, length)]

    with daemon(store, "-e", "page-faults", "-c", 20, "--max-overhead", 2 * CAP, "--start"):
        with running(sys.executable, "-c", "while True: bytes(1 << 26).upper()", cwd=work):
            longest = max(periods(10))
        after = periods(min(seconds, 2 * SPAN))
    print(f"A period of 20 grew to {longest} in a flood. In each second after that:", *after)


def measure_defaults(work, seconds):
    for title, load in (("Defaults, the loop", running_loop(work)),
                        ("Defaults, 100 processes a second",
                         running("sh", "-c", "while sleep 0.009; do :; done", cwd=work)),
                        ("Defaults, idle", running("sleep", "infinity", cwd=work))):
        store = Path(tempfile.mkdtemp(dir=work))
        with load, daemon(store, "--start"):
            judge(title, list(watch(store, seconds)))


def main():
    parts = {"flood": measure_flood, "recovery": measure_recovery, "defaults": measure_defaults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.only or parts:
            parts[name](Path(work), arguments.seconds)


if __name__ == "__main__":
    main()
