# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's interface for waits, written out again as in abi.py, a client for it, and its workload."""

import functools
import json
import struct
from pathlib import Path
from typing import NamedTuple

from pmclab import host, programs
from pmclab.guest import Guest

from . import abi
from .guests import PROGRAMS
from .stacks import Stack, StackDevice

SET_WAITS, WAIT_STATS, READ_THREAD = range(0xBC60, 0xBC63)
ON = 1
EVENT = 0xFF
IO, KERNEL_THREAD = 1, 2
WAITER = struct.Struct("IIQQQIHBB")
IGNORED_OFFSET = 39
MS = 10**6


class Stats(NamedTuple):
    switches: int
    taken: int
    lost: int
    untracked: int
    handler_ns: int


class Waiter(NamedTuple):
    tid: int
    pid: int
    since: int
    ready: int
    ran: int
    credit: int
    cpu: int
    flags: int
    ignored: int


class Thread(NamedTuple):
    thread_pointer: int
    start_stack: int
    pc: int
    flags: int
    registers: dict[int, int]


class Measured(NamedTuple):
    """What a thread of device-wait says of itself. `queued` is -1 if the kernel has no schedstat."""

    pid: int
    tid: int
    began: int
    ended: int
    running: int
    queued: int

    @property
    def waiting(self) -> int:
        return self.ended - self.began - self.running


def config_bytes(flags: int = ON, *, slots: int = 4096, period: int = MS, reserved: int = 0) -> bytes:
    return struct.pack("4I2Q", 32, flags, slots, reserved, period, 0)


class WaitDevice(StackDevice):
    slots = 4096

    def prepare(self, *events: abi.Event, ring_bytes: int = 1 << 22, **fields) -> None:
        """Configures it, by default with an event that takes no samples, and maps the rings."""
        self.configure(*events or [self.event("cycles", abi.USER | abi.COUNT_ONLY)], ring_bytes=ring_bytes,
                       **fields)
        self.map(*fields.get("cpus", ()))

    def set_waits(self, flags: int = ON, **fields: int) -> int:
        """Returns when they were turned on."""
        argument = config_bytes(flags, **{"slots": self.slots, **fields})
        return struct.unpack("24xQ", self.ioctl(SET_WAITS, argument))[0]

    def wait_stats(self) -> Stats:
        return Stats._make(struct.unpack("8x5Q", self.ioctl(WAIT_STATS, struct.pack("I44x", 48))))

    def read_thread(self, tid: int) -> Thread:
        """The output is filled beforehand, so that a field which the module skips would show."""
        answer = self.ioctl(READ_THREAD, struct.pack("II", 312, tid) + b"\xa5" * 304)
        pointer, start, pc, flags, known, spilled, reserved, _, *values = struct.unpack("8x3Q4I33Q", answer)
        assert not spilled and not reserved and not any(v for n, v in enumerate(values) if not known >> n & 1)
        return Thread(pointer, start, pc, flags, {n: v for n, v in enumerate(values) if known >> n & 1})

    def map_table(self) -> None:
        self.call(f"map-table {self.slots * WAITER.size}")

    def waiters(self) -> dict[int, tuple[int, Waiter]]:
        """By thread: its slot, and what is in it."""
        slots = map(Waiter._make, WAITER.iter_unpack(self.call("table")))
        return {waiter.tid: (slot, waiter) for slot, waiter in enumerate(slots) if waiter.tid}

    def finish(self) -> list[Stack]:
        """Turns waits off, and gives their samples."""
        self.set_waits(0)
        return [stack for stack in self.take_stacks() if stack.wait]


class Workload:
    """device-wait. It is static, so that its addresses are known."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        flags = ["-static", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
        self.path = programs.compile_c([PROGRAMS / "device-wait.c"], flags, guest.machine.toolchain)
        guest.install(self.path)

    def run(self, arguments: str, prefix: str = "") -> list[Measured]:
        lines = self.guest.run(f"{prefix} device-wait {arguments}").stdout.splitlines()
        return [Measured(**json.loads(line)) for line in lines]

    def names(self, addresses: list[int]) -> list[str]:
        functions = _functions(self.path)
        return [next((name for name, span in functions if address in span), "?") for address in addresses]


@functools.cache
def _functions(program: Path) -> list[tuple[str, range]]:
    rows = [line.split() for line in host.run("nm", "-S", program).splitlines()]
    return [(row[3], range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)))
            for row in rows if len(row) == 4]
