#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What profiling costs beside perf on this machine, on the perf source: CPU, slowdown, idling."""

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, MIB, PMCCTL, cost_of, daemon, output, running_loop, show  # noqa: E402

SHARES = BUILD / "tests/bin/shares"


def to_a_report(work, title, frequency, seconds, stacks, perf_flags, report_flags, target):
    """Each tool samples the whole machine under the same loop, and then prints its functions."""
    store, data = work / stacks, work / "perf.data"
    sampling = ["-a", "-e", "cpu-clock", "-F", frequency]
    with running_loop(work):
        ours = cost_of(PMCCTL, "record", "-o", store, *sampling, "--stacks", stacks, "--", "sleep", seconds)
        theirs = cost_of("perf", "record", "-N", "-o", data, *sampling, *perf_flags, "--", "sleep", seconds)
    our_report = cost_of(PMCCTL, "report", "--dir", store, "--by", "function", "--limit", 0)
    their_report = cost_of("perf", "report", "-i", data, "--stdio", "--sort", "dso,sym", *report_flags)
    event = json.loads(output(PMCCTL, "report", "--dir", store, "--idle", "--format", "json"))["events"][0]
    stats = output("perf", "report", "-i", data, "--stats")
    their_samples = re.search(r"SAMPLE events: +(\d+)", stats)[1]
    data.unlink()
    print(f"{title}: {event['samples']} samples and {event['lost']} lost, beside perf's {their_samples}; "
          f"recording took {ours.seconds:.3f} s beside {theirs.seconds:.3f} s")
    show(f"{title}, record and report", ours.seconds + our_report.seconds,
         theirs.seconds + their_report.seconds,
         "s", target)
    show(f"{title}, report alone", our_report.seconds, their_report.seconds, "s", 0.1)
    show(f"{title}, report's memory", our_report.peak_bytes / MIB, their_report.peak_bytes / MIB, "MiB", 0.2)


def measure_flat(work, seconds):
    to_a_report(work, "Flat at 10 kHz", 10000, seconds, "none", [], [], 0.45)


def measure_stacks(work, seconds):
    to_a_report(work, "Stacks at 4 kHz", 4000, seconds, "unwind", ["--call-graph", "dwarf"], ["--no-inline"],
                0.07)


def status_field(path, name):
    return int(re.search(rf"^{name}:\s+(\d+)", path.read_text(), re.MULTILINE)[1])


def measure_slowdown(work, _seconds):
    """The workload's own CPU time holds the interrupts that sample it. Runs alternate, and medians count."""
    workload = ["--", SHARES, 300]
    for frequency in (100, 1000, 10000):
        sampling = ["-e", "cpu-clock", "-F", frequency]
        commands = (workload[1:],
                    [PMCCTL, "record", "-o", work / "slow", "--stacks", "none", *sampling, *workload],
                    ["perf", "record", "-N", "-o", work / "slow.data", *sampling, *workload])
        rounds = [[int(output(*command)) for command in commands] for _ in range(7)]
        alone, ours, theirs = (statistics.median(column) for column in zip(*rounds))
        show(f"Workload's time at {frequency} Hz", ours / alone, theirs / alone, "x")


def measure_idling(work, seconds):
    def switches(pid):
        return sum(status_field(task / "status", "voluntary_ctxt_switches")
                   for task in Path(f"/proc/{pid}/task").iterdir())

    with daemon(work / "idle") as idle, daemon(work / "sampling", "--start") as sampling:
        time.sleep(2)
        before = [switches(idle), switches(sampling)]
        time.sleep(seconds)
        rates = [(switches(pid) - start) / seconds for pid, start in zip((idle, sampling), before)]
    print(f"Wake-ups a second: {rates[0]:.2f} when idle, {rates[1]:.1f} when sampling")


def main():
    parts = {"flat": measure_flat, "stacks": measure_stacks, "slowdown": measure_slowdown,
             "idling": measure_idling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--seconds", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.only or parts:
            parts[name](Path(work), arguments.seconds)


if __name__ == "__main__":
    main()
