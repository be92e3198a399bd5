# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests with the module loaded, and what tests want to know about their workloads."""

import functools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pmclab import Lab, host, programs
from pmclab.guest import Guest

from . import abi

PROGRAMS = Path(__file__).parent.parent / "programs/device"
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


def shares(samples: Iterable[abi.Sample]) -> list[float]:
    """The percentages of `device-work shares` that should be 60, 30 and 10."""
    totals = weights(samples, "sixty", "thirty", "ten")
    return [100 * totals[name] / totals.total() for name in ("sixty", "thirty", "ten")]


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
