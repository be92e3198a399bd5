# SPDX-License-Identifier: GPL-2.0-or-later
"""The rings: mmap, poll and read, and what happens when the reader falls behind or lies."""

import errno
import os
import select

import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device

SMALL_RING = 1 << 16


def small_ring_device(lab, backend="msr", open_flags=0, **options):
    device = Device(guests.boot(lab, exact=True, **options.pop("machine", {})), backend, flags=open_flags)
    device.configure(device.event("instructions", abi.USER, period=20000), cpus=[0],
                     ring_bytes=SMALL_RING, **options)
    return device


def work(device, samples):
    device.guest.run(f"taskset 1 device-work shares {samples // 5}")


@pytest.mark.usual(kernel="6.12")
def test_a_polling_reader_loses_nothing_as_the_ring_wraps(lab, kernel):
    device = small_ring_device(lab, machine={"kernel": kernel})
    device.map(0)
    device.call("collect")
    device.start()
    work(device, 4000)
    device.stop()
    records, stats = device.call("take"), device.stats()
    samples = list(abi.samples_in(records))
    assert len(samples) * abi.SAMPLE_BYTES > 2 * SMALL_RING  # The debug kernel's slow NMIs are throttled.
    assert [sample.sequence for sample in samples] == list(range(stats.taken))
    quarters = len(records) // (SMALL_RING // 4)
    assert quarters - 3 <= stats.wakeups <= quarters


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("amd", "msr"), ("intel", "kernel"),
                                          ("intel", "timer")])
@pytest.mark.usual(pmu="amd")
def test_a_stalled_reader_loses_samples_and_all_are_accounted_for(lab, pmu, backend):
    device = small_ring_device(lab, backend, machine={"pmu": pmu})
    device.map(0)
    device.start()
    work(device, 2000)
    samples = device.take()
    assert len(samples) == SMALL_RING // abi.SAMPLE_BYTES
    work(device, 200)
    device.stop()
    samples += device.take()
    stats = device.stats()
    [event] = stats.events
    assert stats.stored == len(samples) and stats.taken == samples[-1].sequence + 1
    assert list(stats.lost) == [stats.taken - len(samples)] + [0] * 7 and stats.lost[0] > 500
    assert event.stored_weight == sum(sample.weight for sample in samples)
    weighed = event.stored_weight + event.lost_weight + event.filtered_weight + event.throttled_weight
    assert 0 <= event.count - weighed <= 30000


def test_poll_waits_for_the_watermark_or_the_stop(lab):
    device = small_ring_device(lab, wakeup_bytes=400 * abi.SAMPLE_BYTES)
    device.map(0)
    assert device.try_call("poll 0")[0] == 0
    device.start()
    work(device, 100)
    assert device.try_call("poll 10")[0] == 0
    work(device, 350)
    assert device.try_call("poll 0")[0] == select.POLLIN
    device.take()
    work(device, 50)
    assert device.try_call("poll 0")[0] == 0
    device.stop()
    assert device.try_call("poll 0")[0] == select.POLLIN
    device.take()
    assert device.try_call("poll 0")[0] == 0


@pytest.mark.usual(kernel="6.1")
def test_read_gives_whole_records_of_every_cpu(lab, kernel):
    device = Device(guests.boot(lab, kernel=kernel, exact=True), flags=os.O_NONBLOCK)
    device.configure(device.event("instructions", abi.USER, period=20000), ring_bytes=SMALL_RING)
    records = b""
    for _ in range(3):
        device.start()
        device.guest.run("taskset 1 device-work shares 100; taskset 2 device-work shares 100")
        device.stop()
        assert device.try_call("read 71")[0] == -errno.EMSGSIZE
        while chunk := device.call("read 20000"):
            assert len(chunk) % abi.SAMPLE_BYTES == 0
            records += chunk
    for cpu in range(2):
        sequences = [sample.sequence for sample in abi.samples_in(records) if sample.cpu == cpu]
        assert sequences == list(range(device.stats(cpu).taken)) and len(sequences) > 1400


@pytest.mark.parametrize("flags", [0, os.O_NONBLOCK])
@pytest.mark.usual(flags=0)
def test_read_waits_unless_told_not_to(lab, flags):
    device = Device(guests.boot(lab, exact=True), "timer", flags=flags)
    device.configure(device.event("cycles", period=2 * 10**9), cpus=[0], wakeup_bytes=1)
    device.start()
    result, _ = device.try_call("read 4096")
    assert result == (-errno.EAGAIN if flags else abi.SAMPLE_BYTES)


@pytest.mark.parametrize("offset, value", [
    (abi.TAIL_OFFSET, 2**63), (abi.TAIL_OFFSET, 3), (abi.PAGE, 0), (abi.PAGE, 2**31), (abi.PAGE, 12),
], ids=["tail-ahead", "tail-unaligned", "empty-record", "huge-record", "unaligned-record"])
@pytest.mark.usual(value=2**63)
@pytest.mark.usual(value=2**31)
def test_nonsense_in_the_mapping_is_an_error(lab, offset, value):
    device = small_ring_device(lab)
    device.map(0)
    device.start()
    work(device, 50)
    device.call(f"poke {offset} {value}")
    work(device, 50)
    assert device.try_call("read 4096")[0] == -errno.EIO
    assert (device.stats().lost[0] > 0) == (value == 2**63)
