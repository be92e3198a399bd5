# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks where the registers are out of their usual places: in the kernel's entry code, and among uprobes."""

from collections import Counter

import bounds
import pytest
from call_stacks import assert_nearly_all, stacks_in
from pmcdevice import abi, guests, shapes
from pmcdevice.shapes import BELOW_MAIN, Shape
from pmcdevice.stacks import End

PROGRAM = "frames-static"
LOAD_ADDRESS = 0x400000
TRACING = "/sys/kernel/debug/tracing"
PROBED = ["probed_inner", "probed_outer", "probing", *BELOW_MAIN]


def assert_whole_and_right(shape, expected, cut=0.008):
    """A right stack is `expected` less some of its innermost frames. One that is cut lacks outer ones too.
    `cut` is the share of the time for which the kernel has the registers where no walk can find them."""
    taken = []
    while len(taken) < 2000:
        taken += shape.sample()
    right = [tuple(expected[skipped:]) for skipped in range(len(expected) - len(BELOW_MAIN))]
    outcomes = Counter()
    for stack in taken:
        names = tuple(name for name in shape.names(stack) if name not in ("?", "mmap", "madvise", "munmap"))
        whole = stack.end == End.WHOLE
        assert any(names == (each if whole else each[:len(names)]) for each in right), stack
        outcomes[whole and stack.kernel_end in (None, End.WHOLE)] += 1
    print(f"{outcomes[True] / len(taken):.2%} of {len(taken)} stacks are whole")
    assert outcomes[False] <= bounds.most(len(taken), cut)
    return taken


def open_device(guest, backend):
    return shapes.open_device(guest, backend, "unwind", modes=abi.USER | abi.KERNEL, frequency=49999,
                              ring_bytes=1 << 23)


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("intel", "kernel"), ("amd", "msr")])
@pytest.mark.parametrize("loop, frames",
                         [("syscalls", ["getppid", "calling"]), ("faults", ["faulting", "faults"])])
@pytest.mark.usual(kernel="6.12", pmu="intel", backend="msr", loop="syscalls")
@pytest.mark.usual(kernel="6.1", pmu="amd", loop="faults")
def test_a_loop_through_the_kernel(lab, kernel, pmu, backend, loop, frames):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, exact=True)
    meltdown = guest.read("/sys/devices/system/cpu/vulnerabilities/meltdown")
    assert (b"PTI" in meltdown) == (pmu == "intel")
    with Shape(open_device(guest, backend), PROGRAM, loop) as shape:
        shape.warm_up()
        taken = assert_whole_and_right(shape, [*frames, *BELOW_MAIN])
    assert sum(stack.sample.mode == abi.Mode.KERNEL for stack in taken) > len(taken) / 2


def set_uretprobes(guest, program=PROGRAM):
    """One function begins with a push, which the kernel emulates, and one with what it must step over."""
    guest.install(program)
    for name in PROBED[:2]:
        offset = shapes.address_of(program, name) - LOAD_ADDRESS
        guest.run(f"echo r:{name} /usr/local/bin/{program}:{offset:#x} >>{TRACING}/uprobe_events")
    guest.run(f"echo 1 >{TRACING}/events/uprobes/enable")


def hits(guest):
    return [int(line.split()[-1]) for line in guest.read(f"{TRACING}/uprobe_profile").splitlines()]


@pytest.mark.parametrize("turns, cut", [(10000, 0.013), (1, 0.05)], ids=["working", "empty"])
@pytest.mark.every_case
def test_under_uretprobes(lab, kernel, turns, cut):
    """With empty functions nearly all the time goes to the probes, and for a few percent of that the kernel
    has the return address in a register of its own. Those stacks must be cut, and not wrong."""
    guest = guests.boot(lab, kernel=kernel, exact=True)
    set_uretprobes(guest)
    device = open_device(guest, "msr")
    device.installed |= {PROGRAM}
    with Shape(device, PROGRAM, f"probed {turns}") as shape:
        shape.warm_up()
        assert_whole_and_right(shape, PROBED, cut)
    assert min(hits(guest)) > 100


@pytest.mark.parametrize("mode", ["unwind", "fp"])
@pytest.mark.usual(mode="unwind")
def test_a_recording_under_uretprobes_is_whole_from_its_first_samples(lab, mode):
    guest = guests.boot(lab, with_programs=True, exact=True)
    program = {"unwind": PROGRAM, "fp": "frames-fp"}[mode]
    set_uretprobes(guest, program)
    guest.run(f"pmcctl record -a --raw /tmp/raw --stacks {mode} -e cycles -- "
              f"sh -c '{program} probed 1000000 & sleep 0.8; kill $!'")
    stacks = [stack for stack in stacks_in(guest.run("cat /tmp/raw").stdout) if PROBED[0] in stack.names]
    assert min(hits(guest)) > 10
    assert_nearly_all(stacks, lambda stack: stack.names[stack.names.index(PROBED[0]):][:4] == PROBED[:4])
    if mode == "unwind":  # The C library keeps no frame pointers.
        assert_nearly_all(stacks, lambda stack: not stack.truncated)
