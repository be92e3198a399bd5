# SPDX-License-Identifier: GPL-2.0-or-later
"""Setting up stacks, and uploading tables and ranges: what is refused, and what is kept."""

import errno
import struct

import pytest
from pmcdevice import abi, guests, shapes, stacks
from pmcdevice.stacks import Range, StackDevice

KEY = (1, 1)


def refusal(call, *arguments, **settings):
    with pytest.raises(OSError) as failure:
        call(*arguments, **settings)
    return errno.errorcode[failure.value.errno]


def rule(kind=3, base=7, pc=(2, 0, -8)):
    return struct.pack("BBhiBBh8x", kind, base, 0, 8, *pc)


def table(pages=(0, 2), rows=(0, 16 << 20), rules=(rule(),), magic=b"PMCU", version=1, machine=62):
    words = [*pages, *rows]
    header = struct.pack("4sHH4I", magic, version, machine, 0, len(pages) - 1, len(rows), len(rules))
    return header + struct.pack(f"{len(words)}I", *words) + b"".join(rules)


MALFORMED = {
    "empty": b"",
    "cut short": table()[:-4],
    "too long": table() + bytes(4),
    "magic": table(magic=b"\x7fELF"),
    "version": table(version=2),
    "machine": table(machine=183),
    "counts that wrap": table()[:12] + struct.pack("II", 2**32 - 1, 4) + table()[20:],
    "a page beyond the rows": table(pages=(0, 9, 2)),
    "pages out of order": table(pages=(0, 2, 1, 2)),
    "rows out of order": table(rows=(16 << 20, 0)),
    "a row without a rule": table(rows=(0, 16 << 20 | 1)),
    "an unknown kind of frame": table(rules=[rule(kind=6)]),
    "an unknown register": table(rules=[rule(base=16)]),
    "a pc in an unknown register": table(rules=[rule(pc=(4, 200, 0))]),
}


def test_stacks_are_set_once_and_while_stopped(lab):
    device = StackDevice(guests.boot(lab), "timer")
    assert refusal(device.set_stacks, "fp") == "ENODATA"
    device.configure(device.event("cycles", frequency=99), ring_bytes=1 << 16)
    assert refusal(device.stack_stats) == refusal(device.add_table, 1, table()) == "ENODATA"
    for settings in [{"depth": 4097}, {"slice_bytes": 262152}, {"slice_bytes": 12}, {"flags": 4},
                     {"flags": 16}]:
        assert refusal(device.set_stacks, "fp", **settings) == "EINVAL"
    assert refusal(device.set_stacks, 0) == refusal(device.set_stacks, 3) == "EINVAL"
    assert refusal(device.set_stacks, "unwind") == "ENOSPC"
    device.start()
    assert refusal(device.set_stacks, "fp") == "EBUSY"
    device.stop()
    depth, slice_bytes, upload_bytes = device.set_stacks("fp")
    memory = int(device.guest.read("/proc/meminfo").split()[1]) << 10
    assert (depth, slice_bytes, upload_bytes) == (256, 32768, memory // 8)
    assert refusal(device.set_stacks, "fp") == "EALREADY"
    assert refusal(device.add_table, 1, table()) == "EINVAL"

    device.reopen()
    device.configure(device.event("cycles", frequency=99), ring_bytes=1 << 18)
    assert device.set_stacks("unwind", depth=4096, slice_bytes=65536)[:2] == (4096, 65536)
    device.reopen()
    device.configure(device.event("cycles", frequency=99), ring_bytes=1 << 20)
    assert device.set_stacks("unwind", depth=4096, slice_bytes=1 << 18)[:2] == (4096, 1 << 18)


@pytest.mark.usual(kernel="6.1")
def test_malformed_uploads_are_refused_and_change_nothing(lab, kernel):
    device = shapes.open_device(guests.boot(lab, kernel=kernel), "timer", "unwind")
    device.add_table(1, table())
    device.set_ranges(100, KEY, [Range(0x1000, 0x2000, 0, 1)])
    before = device.stack_stats()
    assert {name: refusal(device.add_table, 2, data) for name, data in MALFORMED.items()} == dict.fromkeys(
        MALFORMED, "ENOEXEC")
    assert refusal(device.add_table, 0, table()) == "EINVAL"
    assert refusal(device.add_table, 1, table()) == "EEXIST"
    assert refusal(device.ioctl, stacks.ADD_TABLE, struct.pack("IIQQ", 24, 2, 8, 100)) == "EFAULT"
    for ranges in [[Range(5, 5)], [Range(1, 9), Range(8, 20)], [Range(1, 9, reserved=1)]]:
        assert refusal(device.set_ranges, 100, KEY, ranges) == "EINVAL"
    assert refusal(device.set_ranges, 100, KEY, [], generation=0) == "EINVAL"
    assert refusal(device.set_ranges, 100, KEY, [Range(1, 9, 0, 1), Range(9, 20, 0, 2)]) == "ENOENT"
    assert refusal(device.drop_table, 2) == refusal(device.drop_ranges, 101) == "ENOENT"
    assert device.stack_stats() == before


def test_runtimes_are_taken_only_with_room_for_their_frames_and_count_as_uploads(lab):
    device = shapes.open_device(guests.boot(lab), "timer", "unwind")
    assert refusal(device.set_runtime, 0x7000, stacks.CPYTHON) == "EINVAL"
    device.reopen()
    device.configure(device.event("cycles", frequency=99), ring_bytes=1 << 18)
    device.set_stacks("unwind", flags=stacks.WITH_RUNTIMES, upload_bytes=10000)
    assert refusal(device.set_runtime, 0x7000, 3) == "EINVAL"
    assert refusal(device.set_runtime, 0x7000, stacks.NO_RUNTIME) == "ENOENT"
    for start_stack, kind in [(0x7000, stacks.CPYTHON), (2**64 - 8, stacks.CPYTHON),
                              (0x7000, stacks.HOTSPOT)]:
        device.set_runtime(start_stack, kind)
    assert refusal(device.set_runtime, 0x8000, stacks.HOTSPOT) == "ENOSPC"
    for start_stack in (0x7000, 2**64 - 8):
        device.set_runtime(start_stack, stacks.NO_RUNTIME)
    assert device.stack_stats().upload_bytes == 0


@pytest.mark.usual(kernel="6.1")
def test_uploads_are_capped_and_a_table_lives_while_it_is_used(lab, kernel):
    device = shapes.open_device(guests.boot(lab, kernel=kernel), "timer", "unwind", upload_bytes=1500)
    large = table(rules=[rule()] * 40)
    device.add_table(1, large)
    assert refusal(device.add_table, 2, large) == "ENOSPC"
    assert refusal(device.set_ranges, 100, KEY, [Range(n, n + 1) for n in range(20)]) == "ENOSPC"
    for _ in range(2):
        device.set_ranges(100, KEY, [Range(n, n + 1, 0, 1) for n in range(12)])
    device.drop_table(1)
    held = device.stack_stats()
    assert (held.tables, held.processes) == (1, 1)
    assert len(large) <= held.table_bytes < held.upload_bytes <= 1500
    assert refusal(device.set_ranges, 101, KEY, [Range(1, 9, 0, 1)]) == "ENOENT"
    device.drop_ranges(100)
    assert set(device.stack_stats()) == {0}
    device.add_table(1, large)


@pytest.mark.parametrize("kernel_name, backend", [("6.1", "timer"), ("6.12", "msr")])
@pytest.mark.usual(backend="msr")
def test_uploads_can_be_replaced_under_a_running_walk(lab, kernel_name, backend):
    guest = guests.boot(lab, kernel=kernel_name, watchdog=False)
    guest.install_c(guests.PROGRAMS / "device-churn.c")
    counts = guest.run(f"device-churn {abi.BACKENDS[backend]} 300").json()
    assert counts["whole"] >= 300 and counts["generations"] > 30
    assert counts["wrong"] == counts["leaked_bytes"] == 0
    guest.run("rmmod pmcsample")


@pytest.mark.parametrize("backend", ["msr", "timer"])
@pytest.mark.usual(backend="msr")
def test_no_cached_rule_outlives_its_upload(lab, backend):
    """Every upload has the same process, generation, table ID and addresses, and only the rules differ."""
    device = shapes.open_device(guests.boot(lab, exact=True, cpus=1), backend, "unwind",
                                flags=stacks.NO_SLICES)
    whole = ("spin", *["descend"] * 3, "deep", *shapes.BELOW_MAIN, "WHOLE")
    outermost, unsupported = (table(pages=(0, *[1] * 1024), rows=[0], rules=[rule(kind)]) for kind in (2, 1))
    with shapes.Shape(device, "frames-static", "deep 3") as shape:
        key, code = shape.sample(1)[0].key, shape.code()
        real = shapes.table_of("frames-static")
        for frees_memory in (False, True):
            for data, expected in [(real, whole), (outermost, ("spin", "WHOLE")),
                                   (unsupported, ("spin", "NO_RULE")), (real, whole)]:
                device.add_table(shapes.TABLE, data)
                device.set_ranges(shape.pid, key, [code])
                device.drop_table(shapes.TABLE)
                assert shape.outcomes() == {expected}
                if frees_memory:
                    # Retiring over 1 MiB frees these ranges, so that the next may get their memory.
                    device.drop_ranges(shape.pid)
                    for _ in range(3):
                        device.set_ranges(1, KEY, [Range(n, n + 1) for n in range(12000)])
                        device.drop_ranges(1)
        device.set_ranges(shape.pid, key, [])
        assert shape.outcomes() == {("spin", "UNMAPPED")}
