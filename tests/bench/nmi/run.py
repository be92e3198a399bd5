#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What one sample costs from NMI entry to IRET, beside perf, in the lab's instructions. Not hardware time."""

import re
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "lab")]
from measuring import show  # noqa: E402
from pmclab import Lab  # noqa: E402

HERE = Path(__file__).resolve().parent
EVENT = "-e cycles:u -c 100000"
PERF = f"perf record -o /dev/null {EVENT}"
PERF_DWARF = f"{PERF} --call-graph dwarf"
FRAMES, MORE_FRAMES = 21, 41
TRACING = "/sys/kernel/debug/tracing"


def ours(stacks, backend="msr"):
    return f"pmcctl record -o /tmp/p {EVENT} --backend {backend} --stacks {stacks}"


def chain_cost(guest, profiler, frames=FRAMES):
    return guest.run(f"rm -rf /tmp/p; {profiler} -- chain {frames}").json()


def walk_cost(guest, frames):
    """A walk that was cut short would be cheap, so the stacks are checked."""
    cost = chain_cost(guest, ours("unwind"), frames)
    folded = guest.run("pmcctl export --dir /tmp/p --format folded").stdout.splitlines()
    stacks = [line.split()[0].split(";")[1:] for line in folded if ";spin " in line]
    if [(stack[0], len(set(stack))) for stack in stacks] != [("_start", frames)]:
        sys.exit(f"expected one stack of {frames} different frames, and found {stacks}")
    return cost["instructions"]


def four_frames_cost(guest, profiler):
    guest.run(f"{profiler} -- sh -c 'nmi-cost >/dev/null; four_frames; nmi-cost >/tmp/cost'")
    return guest.run("cat /tmp/cost").json()["instructions"]


def bytes_copied(guest, profiler):
    """The stack that a sample reads. Both profilers read it through one function, on which this puts a
    probe. It adds up only the second round of `chain`, which begins when its pause ends."""
    probe, pause = f"{TRACING}/events/kprobes/copy", f"{TRACING}/events/syscalls/sys_exit_clock_nanosleep"
    only = "if comm == \"chain\""
    guest.run(f"echo 'p:copy copy_from_user_nmi bytes=%dx:u64' >{TRACING}/kprobe_events;"
              f"echo 'hist:keys=common_pid:vals=bytes:pause {only}' >{probe}/trigger;"
              f"echo 'enable_hist:kprobes:copy {only}' >{pause}/trigger")
    samples = chain_cost(guest, profiler)["nmis"]
    total = int(re.search(r"bytes: +(\d+)", guest.run(f"cat {probe}/hist").stdout)[1])
    guest.run(f"echo '!enable_hist:kprobes:copy' >{pause}/trigger;"
              f"echo '!hist:keys=common_pid:vals=bytes' >{probe}/trigger; : >{TRACING}/kprobe_events")
    return total / samples


def main():
    with Lab() as lab:
        guest = lab.boot(kernel="6.12", pmu="intel", exact=True, stock=False)
        guest.install_c(HERE / "chain.c", flags=["-O2"])
        guest.install_c(HERE / "four_frames.c", flags=["-O1", "-fno-omit-frame-pointer"])
        guest.run("insmod pmcsample.ko")

        perf, flat = chain_cost(guest, PERF), chain_cost(guest, ours("none"))
        show("NMI, msr", flat["instructions"], perf["instructions"], "insns", 0.35)
        show("NMI, msr, register accesses", flat["msr_accesses"], perf["msr_accesses"], "", most=4)
        show("NMI, kernel backend", chain_cost(guest, ours("none", "kernel"))["instructions"],
             perf["instructions"], "insns", 0.70)
        show("NMI, msr, 4 frames by frame pointer", four_frames_cost(guest, ours("fp")),
             four_frames_cost(guest, f"{PERF} -a -g"), "insns", 0.55)

        walk, copy = walk_cost(guest, FRAMES), chain_cost(guest, PERF_DWARF)["instructions"]
        show(f"NMI, msr, {FRAMES} frames by tables", walk, copy, "insns", 0.6)
        further = (walk_cost(guest, MORE_FRAMES) - walk) / (MORE_FRAMES - FRAMES)
        print(f"{'Each further frame':<38}{further:9.3f} insns (at most 90: "
              f"{'met' if further <= 90 else 'MISSED'})", flush=True)
        show(f"Stack copied for {FRAMES} frames", bytes_copied(guest, ours("unwind")),
             bytes_copied(guest, PERF_DWARF), "bytes")


if __name__ == "__main__":
    main()
