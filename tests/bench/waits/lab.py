#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What the module's sampling of waits adds to a switch in a pipe's ping-pong, beside perf, and how many
hardware samples it displaces. The figures are the lab's instructions, not hardware time."""

import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS / "bench"), str(TESTS / "lab"), str(TESTS)]
from measuring import show  # noqa: E402
from pmcdevice import abi, guests  # noqa: E402
from pmcdevice.waits import MS, WaitDevice, Workload  # noqa: E402
from pmclab import Lab  # noqa: E402

ROUNDS = 20000
# The buffer holds the whole run, so that perf's own writing is not counted.
PERF = "perf record -q -o /tmp/perf.data -m 16M -e context-switches -g"
RING_BUSY = 1


def per_switch(work, profiler=""):
    """An instruction takes a nanosecond, and the one CPU is never idle."""
    (measured,) = work.run(f"pipe {ROUNDS}", profiler)
    return (measured.ended - measured.began) / (2 * ROUNDS)


def with_perf(work, flags=""):
    cost = per_switch(work, f"{PERF} {flags} --")
    samples = int(work.guest.run("perf script -i /tmp/perf.data -G -F tid | wc -l").stdout)
    return cost, samples


def with_module(device, work):
    """Samples without stacks would be cheap, so they are checked."""
    device.prepare()
    device.set_stacks("fp")
    device.set_waits(period=MS)
    cost = per_switch(work)
    stacks = [stack for stack in device.finish() if {"ping_pong", "measure", "answer", "start_thread"}
              & set(work.names(stack.user))]
    stats = device.wait_stats()
    if stats.switches < 2 * ROUNDS or stats.lost or len(stacks) < 0.9 * cost * 2 * ROUNDS / MS:
        sys.exit(f"only {len(stacks)} samples have their stacks: {stats}")
    device.reopen()
    return cost, len(stacks), stats.handler_ns / stats.taken


def displaced(device, work, workload):
    """The percentage of hardware samples that find the ring busy."""
    device.prepare(device.event("instructions", period=50021), ring_bytes=1 << 25)
    device.set_stacks("fp")
    device.set_waits(period=MS)
    device.start()
    work.run(workload)
    device.stop()
    stats = device.stats(abi.ALL_CPUS)
    device.reopen()
    lost = stats.lost[RING_BUSY]
    return f"{100 * lost / stats.taken:9.3f} %     ({lost} of {stats.taken})"


def main():
    with Lab() as lab:
        guest = guests.boot(lab, kernel="6.12", pmu="intel", cpus=1, exact=True, stock=False)
        work, device = Workload(guest), WaitDevice(guest)
        plain = per_switch(work)
        ours, our_samples, handler = with_module(device, work)
        print(f"{'A switch alone':<38}{plain:9.3f} insns")
        print(f"{'Writing the sample of a wait':<38}{handler:9.3f} insns")
        # Left to itself, perf aims at 4000 samples a second, and so sees only some of the switches.
        for name, flags in [("Added to a switch; perf -c 1", "-c 1"), ("The same; perf's default", "")]:
            theirs, their_samples = with_perf(work, flags)
            show(name, ours - plain, theirs - plain, "insns", 0.1)
            show("  Samples", our_samples, their_samples, "")
        print(f"{'NMIs lost in the ping-pong':<38}{displaced(device, work, f'pipe {10 * ROUNDS}')}")
        print(f"{'NMIs lost if every wait is sampled':<38}{displaced(device, work, 'naps 20000 1000')}")


if __name__ == "__main__":
    main()
