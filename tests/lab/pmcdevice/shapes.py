# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the workload `frames`, whose stacks are known by construction, and samples it."""

import functools
import subprocess

from pmclab import host, programs
from pmclab.guest import Guest

from . import abi
from .stacks import Range, Stack, StackDevice

TABLE = 7
BELOW_MAIN = ["main", "__libc_start_call_main", "__libc_start_main", "_start"]


@functools.cache
def table_of(program: str) -> bytes:
    with programs.test_program(program).open("rb") as file:
        return subprocess.check_output([programs.test_program("unwind-table")], stdin=file)


@functools.cache
def _functions(program: str) -> list[tuple[int, str]]:
    """Of aliases, the shortest comes last."""
    rows = [line.split() for line in host.run("nm", programs.test_program(program)).splitlines()]
    found = [(int(row[0], 16), row[2]) for row in rows if len(row) == 3 and row[1] in "tTwW"]
    return sorted(found, key=lambda function: (function[0], -len(function[1])))


@functools.cache
def name_of(program: str, address: int) -> str:
    functions = _functions(program)
    before = [name for start, name in functions if start <= address < functions[-1][0] + abi.PAGE]
    return before[-1] if before else "?"


def address_of(program: str, function: str) -> int:
    return next(start for start, name in _functions(program) if name == function)


def open_device(guest: Guest, backend: str, mode: str, *, modes: int = abi.USER, ring_bytes: int = 1 << 21,
                frequency: int = 997, **settings: int) -> StackDevice:
    device = StackDevice(guest, backend)
    configure(device, mode, modes=modes, ring_bytes=ring_bytes, frequency=frequency, **settings)
    return device


def configure(device: StackDevice, mode: str, *, modes: int = abi.USER, ring_bytes: int = 1 << 21,
              frequency: int = 997, **settings: int) -> None:
    device.configure(device.event("cycles", modes, frequency=frequency), ring_bytes=ring_bytes)
    device.set_stacks(mode, **settings)
    device.map()


class Shape:
    """A running `frames`, with its stack built. Use it in a `with` statement."""

    def __init__(self, device: StackDevice, program: str, arguments: str = "") -> None:
        self.device = device
        self.program = program
        if program not in device.installed:
            device.guest.install(program)
            device.installed |= {program}
        self.pid = int(device.guest.run(f"{program} {arguments} & echo $!").stdout)
        self.wait(30)
        # By the real clock, a busy host can let that time pass while the program is still starting.
        faults = None
        while not device.guest.machine.exact and faults != (faults := self._page_faults()):
            self.wait(20)

    def __enter__(self) -> "Shape":
        return self

    def __exit__(self, *_: object) -> None:
        self.device.guest.run(f"kill -KILL {self.pid}")

    def _page_faults(self) -> int:
        return int(self.device.guest.read(f"/proc/{self.pid}/stat").split()[9])

    def wait(self, milliseconds: int) -> None:
        """Until it has had so much more CPU time."""
        self.device.guest.run(
            f"look() {{ read -r line </proc/{self.pid}/stat; set -- $line; ticks=$((${{14}} + ${{15}})); }};"
            f"look; goal=$((ticks + {milliseconds // 10}));"
            "while [ $ticks -lt $goal ]; do sleep 0.01; look; done")

    def sample(self, least: int = 5) -> list[Stack]:
        stacks: list[Stack] = []
        for _ in range(1000):
            self.device.start()
            self.device.guest.run(f"sleep {0.02 if least < 100 else 0.1}")
            self.device.stop()
            stacks += [stack for stack in self.device.take_stacks() if stack.sample.pid == self.pid]
            if len(stacks) >= least:
                return stacks
        raise AssertionError(f"only {len(stacks)} samples")

    def code(self) -> Range:
        """The program's own."""
        maps = self.device.guest.read(f"/proc/{self.pid}/maps").decode()
        addresses, _, offset = next(line for line in maps.splitlines() if "r-xp" in line).split()[:3]
        start, end = (int(address, 16) for address in addresses.split("-"))
        return Range(start, end, int(offset, 16), TABLE)

    def warm_up(self, *more: Range, generation: int = 1) -> None:
        """Does what the daemon does after a process's first sample."""
        if not self.device.stack_stats().tables:
            self.device.add_table(TABLE, table_of(self.program))
        self.device.set_ranges(self.pid, self.sample(1)[0].key, [self.code(), *more], generation)

    def names(self, stack: Stack) -> list[str]:
        return [name_of(self.program, address) for address in stack.user]

    def outcomes(self) -> set[tuple[str, ...]]:
        """Each distinct stack that is sampled, as its names and then how it ends."""
        return {(*self.names(stack), stack.end.name if stack.end is not None else "none")
                for stack in self.sample()}
