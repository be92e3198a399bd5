# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests with the module loaded, and what tests want to know about their workloads."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bounds
from pmclab import Lab, host, programs
from pmclab.guest import Guest

from . import abi

PROGRAMS = Path(__file__).parent.parent / "programs/device"
SPINNERS = ("sixty", "thirty", "ten")
CPU_1 = "/sys/devices/system/cpu/cpu1/online"
# Each backend meets each kernel, and each vendor.
EVERY_BACKEND = [("6.12", "intel", "msr"), ("6.1", "amd", "msr"), ("6.1", "intel", "kernel"),
                 ("6.12", "amd", "kernel"), ("6.1", "intel", "timer"), ("6.12", "amd", "timer")]


@functools.cache
def _workload() -> Path:
    """Static, so that its addresses are known and it runs little besides its loops."""
    return programs.compile_c([PROGRAMS / "device-work.c"], ["-static"])


@functools.cache
def _functions() -> dict[str, range]:
    rows = [line.split() for line in host.run("nm", "-S", _workload()).splitlines()]
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4}


def boot(lab: Lab, with_programs: bool = False, **machine: Any) -> Guest:
    guest = lab.boot(with_programs=with_programs, **machine)
    guest.install_c(PROGRAMS / "device-server.c")
    guest.install(_workload())
    guest.run("insmod pmcsample.ko")
    return guest


def weights(samples: Iterable[abi.Sample], *names: str) -> Counter[str]:
    """How much of the samples' weight fell in each of these functions of device-work."""
    totals: Counter[str] = Counter()
    for sample in samples:
        totals.update({name: sample.weight for name in names if sample.pc in _functions()[name]})
    return totals


def assert_work(samples: Sequence[abi.Sample], expected: float, allowance: float = 0) -> None:
    """The weight in `device-work shares`. Other tasks may break it into a few stretches, and by the real
    clock the throttle may lengthen its periods."""
    longest = max(sample.weight for sample in samples if weights([sample], *SPINNERS))
    assert weights(samples, *SPINNERS).total() == bounds.total(expected, longest, 3, allowance)


def assert_shares(samples: Sequence[abi.Sample], rounds: int) -> None:
    """Those of `device-work shares`. Samples of unequal weight are worth fewer of equal weight."""
    own = [sample.weight for sample in samples if weights([sample], *SPINNERS)]
    worth = sum(own) ** 2 / sum(weight ** 2 for weight in own)
    totals = weights(samples, *SPINNERS)
    for name, share in [("sixty", 0.6), ("thirty", 0.3)]:
        assert totals[name] / totals.total() == bounds.share(share, worth, rounds)


def perf_counts(guest: Guest, events: str, command: str) -> list[int]:
    """What Linux's own driver counts for a command."""
    lines = guest.run(f"perf stat -x, -e {events} {command}").stderr.splitlines()
    return [int(line.split(",")[0]) for line in lines]


def read_msr(guest: Guest, cpu: int, address: int) -> int:
    return int(guest.run(f"lab-cpu {cpu} rdmsr {address:#x}").stdout, 0)


def suspend(guest: Guest, depth: str) -> None:
    """Suspends as far as a level of pm_test, stays there for a second, and resumes."""
    guest.run(f"echo 1 >/sys/module/suspend/parameters/pm_test_delay; cd /sys/power; echo {depth} >pm_test;"
              "echo deep >mem_sleep; echo mem >state")
    assert "suspend debug: Waiting for 1 second" in guest.kernel_log()
