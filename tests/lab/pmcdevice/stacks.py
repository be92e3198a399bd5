# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's interface for call stacks, written out again as in abi.py, and a client for it."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from . import abi
from .client import ARENA, Device

SET_STACKS, ADD_TABLE, DROP_TABLE, SET_RANGES, DROP_RANGES, STACK_STATS, SET_RUNTIME = range(0xBC50, 0xBC57)
MODES = {"fp": 1, "unwind": 2}
NO_SLICES, WITH_RUNTIMES = 1, 4
NO_RUNTIME, CPYTHON, HOTSPOT = range(3)
WAIT, KERNEL_FRAMES, USER_FRAMES, USER_SLICE, USER_LINK = 4, 16, 17, 18, 19
IS_32BIT, IS_CALLER = 1, 2
FP, SP = 6, 7
FRAME_POINTERS = 0

Key = tuple[int, int]


class End(IntEnum):
    WHOLE, SLICE, DEPTH, UNREADABLE, UNMAPPED, NO_RULE, GARBAGE, NO_ROOM, NO_REGISTERS = range(9)


class Range(NamedTuple):
    start: int
    end: int
    file_offset: int = 0
    table: int = FRAME_POINTERS
    reserved: int = 0


class Stats(NamedTuple):
    walked: int
    copied: int
    cut: int
    upload_bytes: int
    table_bytes: int
    tables: int
    processes: int


class StackSlice(NamedTuple):
    pc: int
    flags: int
    registers: dict[int, int]
    stack: bytes


class Wait(NamedTuple):
    since: int
    ready: int
    until: int
    threshold: int
    ran: int
    first_argument: int
    second_argument: int
    flags: int


@dataclass
class Stack:
    """One sample. An end is None if its section is missing."""

    sample: abi.Sample
    size: int
    kernel: list[int] = field(default_factory=list)
    kernel_end: End | None = None
    user: list[int] = field(default_factory=list)
    end: End | None = None
    generation: int = 0
    key: Key = (0, 0)
    slice: StackSlice | None = None
    wait: Wait | None = None


def _frames(body: bytes, at: int) -> tuple[list[int], End]:
    count, end = struct.unpack_from("HB", body)
    return list(struct.unpack(f"{count}Q", body[at:])), End(end)


def _slice(body: bytes) -> StackSlice:
    pc, flags, known, spilled, _, _, *values = struct.unpack_from("Q4IQ32Q", body)
    assert not spilled and not any(value for n, value in enumerate(values) if not known >> n & 1)
    return StackSlice(pc, flags, {n: value for n, value in enumerate(values) if known >> n & 1}, body[288:])


def _stack(record: bytes) -> Stack:
    stack = Stack(abi.Sample._make((*struct.unpack_from("6Q3I4B", record, 8), {})), len(record))
    offset = struct.unpack_from("H", record, 6)[0]
    while offset < len(record):
        size, kind = struct.unpack_from("IH", record, offset)
        assert size >= 8 and size % 8 == 0 and offset + size <= len(record)
        body = record[offset + 8:offset + size]
        if kind == KERNEL_FRAMES:
            stack.kernel, stack.kernel_end = _frames(body, 8)
        elif kind == USER_FRAMES:
            stack.user, stack.end = _frames(body, 24)
            stack.generation, start_time, exec_id = struct.unpack_from("=IQQ", body, 4)
            stack.key = start_time, exec_id
        elif kind == USER_SLICE:
            stack.slice = _slice(body)
        elif kind == WAIT:
            stack.wait = Wait._make(struct.unpack("7QI4x", body))
        elif kind != USER_LINK:
            stack.sample.values.update(abi.values_in(record[offset:offset + size]))
        offset += size
    assert (stack.end == End.SLICE) == (stack.slice is not None)
    return stack


def stacks_in(records: bytes) -> Iterator[Stack]:
    offset = 0
    while offset < len(records):
        size, kind = struct.unpack_from("IH", records, offset)
        assert size > 0 and size % 8 == 0
        if kind == 2:
            yield _stack(records[offset:offset + size])
        offset += size


class StackDevice(Device):
    installed: frozenset[str] = frozenset()  # The workloads that its guest has.

    def try_call(self, request: str) -> tuple[int, bytes]:
        """A table is too long for a command line."""
        if len(request) < 4096:
            return super().try_call(request)
        self.guest.write("/tmp/request", f"{request}\n".encode())
        answer = self.guest.run(f"dd if=/tmp/request bs=64k >{self._pipe}.in; exec cat {self._pipe}.out")
        return struct.unpack_from("q", answer.stdout_bytes)[0], answer.stdout_bytes[8:]

    def set_stacks(self, mode: str | int, *, flags: int = 0, depth: int = 0, slice_bytes: int = 0,
                   upload_bytes: int = 0) -> tuple[int, ...]:
        """Returns the depth, slice size and upload limit in force."""
        number = MODES[mode] if isinstance(mode, str) else mode
        argument = struct.pack("6IQ", 32, flags, number, depth, slice_bytes, 0, upload_bytes)
        return struct.unpack("12xII4xQ", self.ioctl(SET_STACKS, argument))

    def add_table(self, number: int, table: bytes) -> None:
        self.ioctl(ADD_TABLE, struct.pack("IIQQ", 24, number, ARENA + 24, len(table)) + table)

    def set_ranges(self, tgid: int, key: Key, ranges: Sequence[Range], generation: int = 1) -> None:
        head = struct.pack("IIQQIIQ", 40, tgid, *key, generation, len(ranges), ARENA + 40)
        self.ioctl(SET_RANGES, head + b"".join(struct.pack("3Q2I", *each) for each in ranges))

    def set_runtime(self, start_stack: int, kind: int) -> None:
        self.ioctl(SET_RUNTIME, struct.pack("I4xQI252x", 272, start_stack, kind))

    def drop_table(self, number: int) -> None:
        self.ioctl(DROP_TABLE, struct.pack("II", 8, number))

    def drop_ranges(self, tgid: int) -> None:
        self.ioctl(DROP_RANGES, struct.pack("II", 8, tgid))

    def stack_stats(self) -> Stats:
        return Stats._make(struct.unpack("8x5Q2I", self.ioctl(STACK_STATS, struct.pack("I52x", 56))))

    def take_stacks(self) -> list[Stack]:
        return list(stacks_in(self.call("take")))
