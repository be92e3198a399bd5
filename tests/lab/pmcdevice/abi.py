# SPDX-License-Identifier: GPL-2.0-or-later
"""Version 1.5 of the device's binary interface.

It is written out again, not derived from abi.h, so that a change that would break existing
clients breaks the tests.
"""

import struct
from collections.abc import Iterator
from ctypes import Structure
from ctypes import c_uint8 as u8
from ctypes import c_uint16 as u16
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from enum import IntEnum
from typing import Any, NamedTuple

VERSION, CAPS, CONFIGURE, START, STOP, SELECT_GROUP, STATS, SET_RATE = range(0xBC40, 0xBC48)
BACKENDS = {"msr": 0, "kernel": 1, "timer": 2}
USER, KERNEL, COUNT_ONLY, EXACT_PERIOD, BRANCHES, PRECISE = 1, 2, 4, 8, 16, 32
VALID, PAIRED, IBS = 1, 2, 4
WITH_VALUES, HOST_ONLY = 1, 2
STARTED, ONLINE = 1, 2
PREEMPT_TRACKED, HYBRID = 1, 2
IRQS_OFF, PREEMPT_OFF = 1, 2
ALL_CPUS = NO_EVENT = ANY_COUNTER = 2**32 - 1
EVERY_GROUP = 2**64 - 1
PAGE = 4096
TAIL_OFFSET = 256
SAMPLE_BYTES = 72


class Reason(IntEnum):
    (NONE, COUNTERS_BUSY, FIRMWARE, NO_PMU, WRITES_DROPPED, NO_OVERFLOW, PERFMON_V6, NO_BACKEND,
     NO_COUNTER, UNSUPPORTED_EVENT, ERRATUM, BAD_ENCODING, BAD_EVENT, BAD_FILTER, BAD_CONFIG,
     NO_MEMORY, NEEDS_DRIVER, CONSTRAINED_COUNTERS) = range(18)


class Mode(IntEnum):
    USER, KERNEL, GUEST = range(3)


class Context(IntEnum):
    TASK, SOFTIRQ, HARDIRQ, IDLE = range(4)


def _fields(*runs: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in runs for name in names.split()]


class Version(Structure):
    _fields_ = _fields((u32, "size"), (u16, "major minor"))


class BackendCaps(Structure):
    _fields_ = _fields((u32, "reason reserved"), (u64, "min_period"))


class CoreCaps(Structure):
    _fields_ = _fields(
        (u32, "cpus first_cpu general_mask fixed_mask firmware_general_mask firmware_fixed_mask"),
        (u8, "general_width fixed_width"), (u8 * 6, "reserved"))


class Caps(Structure):
    _fields_ = _fields((u32, "size flags cpu_limit tsc_khz pmu pmu_version"), (u64, "select_mask"),
                       (BackendCaps * 8, "backends"), (CoreCaps * 4, "cores"))


class Encoding(Structure):
    _fields_ = _fields((u32, "flags perf_type"), (u64, "config"), (u32, "general_mask fixed_mask"),
                       (u16, "least_latency"), (u16 * 11, "reserved"))


class Event(Structure):
    _fields_ = _fields((u32, "flags frequency"), (u64, "period groups reserved"),
                       (Encoding * 4, "encodings"))


class Config(Structure):
    _fields_ = _fields(
        (u32, "size flags backend ring_bytes wakeup_bytes event_size event_count tgid_count"),
        (u64, "events tgids cgroup_id cpu_mask"), (u32, "cpu_mask_bytes reason bad_event reserved"))


class EventStats(Structure):
    _fields_ = _fields(
        (u64, "taken stored"), (u64 * 8, "lost"),
        (u64, "filtered count stored_weight lost_weight filtered_weight throttled_weight"),
        (u64, "active_ns throttled_ns starved_ns throttles period backoff_ns"))


class Stats(Structure):
    _fields_ = _fields(
        (u32, "size cpu"), (u64, "events_address"),
        (u32, "event_size event_count state group core_type reason"),
        (u64, "time overflows taken stored"), (u64 * 8, "lost"),
        (u64, "wakeups late_interrupts disturbances disturbed_from disturbed_until handler_ns"))
    events: list[EventStats]


class Sample(NamedTuple):
    tsc: int
    time: int
    sequence: int
    pc: int
    weight: int
    cgroup_id: int
    pid: int
    tid: int
    cpu: int
    event: int
    mode: int
    context: int
    flags: int
    values: dict[int, int]


def values_in(sections: bytes) -> dict[int, int]:
    if not sections:
        return {}
    size, kind, _, events = struct.unpack_from("IHHQ", sections)
    indices = [index for index in range(64) if events >> index & 1]
    assert (kind, size, len(sections)) == (1, 16 + 8 * len(indices), size)
    return dict(zip(indices, struct.unpack_from(f"{len(indices)}Q", sections, 16)))


def samples_in(records: bytes) -> Iterator[Sample]:
    offset = 0
    while offset < len(records):
        size, kind, sections = struct.unpack_from("IHH", records, offset)
        assert size > 0 and size % 8 == 0 and offset + size <= len(records) and kind in (1, 2)
        if kind == 2:
            fields = struct.unpack_from("6Q3I4B", records, offset + 8)
            yield Sample._make((*fields, values_in(records[offset + sections:offset + size])))
        offset += size
