#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What off-cpu adds to a switch in a pipe's ping-pong on this machine, beside perf, and what the daemon takes
of a host with many sleeping threads. It needs root. lab.py measures the module."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import PMCCTL, daemon, output, running, show, status_of  # noqa: E402

WAITS = PMCCTL.parents[1] / "tests/bin/waits"
TURNS = 200_000
ROUNDS = 9
SLEEPERS = 4000
WITHOUT_BPF = ["unshare", "-m", "sh", "-ec", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh",
               "setpriv", "--bounding-set", "-bpf,-sys_admin"]


def microseconds_a_switch(*profiler):
    lines = output(*profiler, WAITS, "ping-pong", TURNS).splitlines()
    return next(line["wall"] for line in map(json.loads, lines) if line["name"] == "ping") / (2000 * TURNS)


def added_to_a_switch(work):
    """The profilers take turns, so that a change in the machine's speed falls on all of them."""
    times = {}
    for turn in range(ROUNDS):
        ours = [PMCCTL, "record", "-e", "off-cpu", "-o"]
        perf = ["perf", "record", "-q", "-o", work / "perf.data", "-e", "context-switches", "-g"]
        profilers = {"none": [], "bpf": [*ours, work / f"bpf-{turn}", "--"],
                     "records": [*WITHOUT_BPF, *ours, work / f"records-{turn}", "--"],
                     "perf": [*perf, "--"], "every": [*perf, "-c", 1, "--"]}
        for name, words in profilers.items():
            times.setdefault(name, []).append(microseconds_a_switch(*words))
    alone = statistics.median(times.pop("none"))
    print(f"{'A switch alone':<38}{alone:9.3f} us")
    return {name: statistics.median(each) - alone for name, each in times.items()}


def daemons_share(store, load, *flags):
    """By its own account, over its last 15 s, and its resident memory."""
    with running(WAITS, *load, cwd=store.parent), daemon(store, "--start", "-e", "off-cpu", *flags) as pid:
        time.sleep(35)
        overhead = status_of(store)["overhead"]
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4 / 1024
    return f"{overhead['percent']:9.3f} %     ({resident:.0f} MiB)"


def main():
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        added = added_to_a_switch(work)
        show("Added with BPF; perf -c 1", added["bpf"], added["every"], "us", most=0.4)
        show("The same; perf's default", added["bpf"], added["perf"], "us")
        show("Added without BPF; perf -c 1", added["records"], added["every"], "us")
        print(f"{f'pmcd beside {SLEEPERS} sleepers':<38}"
              f"{daemons_share(work / 'a', ['hang', SLEEPERS], '--stacks', 'unwind')}")
        print(f"{'pmcd beside the ping-pong':<38}{daemons_share(work / 'b', ['ping-pong', 10**10])}")


if __name__ == "__main__":
    main()
