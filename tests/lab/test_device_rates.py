# SPDX-License-Identifier: GPL-2.0-or-later
"""An event's rate changes during a session, and the module says what its handler has cost."""

import errno
import struct
from ctypes import sizeof

import bounds
import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device
from pytest import approx

MILLION = 10**6
EXACT = abi.USER | abi.KERNEL | abi.EXACT_PERIOD
each_backend = pytest.mark.parametrize("kernel, pmu, backend", guests.EVERY_BACKEND)


def configured(lab, backend, flags, pace, **machine):
    """In an exact guest an instruction takes a nanosecond, so all three backends count alike."""
    device = Device(guests.boot(lab, exact=True, **machine), backend)
    device.configure(device.event("instructions", flags, **pace), ring_bytes=1 << 22)
    device.map()
    return device


def work(device, millions, cpu=0):
    """The weights of the samples that fall in so many million instructions on a CPU."""
    device.guest.run(f"taskset {1 << cpu} device-work shares {10 * millions}")
    return [sample.weight for sample in device.take() if guests.weights([sample], *guests.SPINNERS)]


@each_backend
@pytest.mark.usual(kernel="6.12", backend="msr")
@pytest.mark.usual(kernel="6.12", backend="kernel")
def test_a_new_period_holds_at_once(lab, kernel, pmu, backend):
    """The first period would last for hours."""
    device = configured(lab, backend, EXACT, {"period": 1 << 45}, kernel=kernel, pmu=pmu, cpus=1)
    device.start()
    assert not work(device, 5)
    for period in (100000, 2 * MILLION, 200000):
        device.set_rate(period=period)
        weights = work(device, 40)
        assert len(weights) == approx(40 * MILLION / period, rel=0.1)
        assert sorted(weights)[len(weights) // 2] == approx(period, rel=0.001)
        assert device.stats().events[0].period == period


@each_backend
@pytest.mark.usual(kernel="6.1", backend="msr")
@pytest.mark.usual(kernel="6.12", backend="timer")
def test_a_new_frequency_holds_at_once(lab, kernel, pmu, backend):
    """Left to itself, the mean would take seconds to fall. The workload never lets the CPU idle."""
    device = configured(lab, backend, abi.USER | abi.KERNEL, {"frequency": 2000}, kernel=kernel, pmu=pmu,
                        cpus=1)
    device.guest.run("device-work shares 1000000 &")
    device.start()
    device.guest.run("sleep 0.1")
    for frequency in (200, 10000, 1000):
        device.set_rate(frequency=frequency)
        before = device.stats().events[0]
        assert before.period == approx(1e9 / frequency, rel=0.05)
        device.guest.run(f"sleep {100 / frequency}")
        after = device.stats().events[0]
        taken = after.taken - before.taken
        assert (after.count - before.count) / taken == bounds.mean_period(1e9 / frequency, taken,
                                                                          allowance=0.05)


@each_backend
@pytest.mark.usual(kernel="6.1", backend="kernel")
def test_changes_lose_no_weight_and_put_off_no_sample(lab, kernel, pmu, backend):
    """Each change comes before a whole period has passed."""
    device = configured(lab, backend, EXACT, {"period": 40 * MILLION}, kernel=kernel, pmu=pmu, cpus=1)
    device.start()
    for turn in range(20):
        device.set_rate(period=(40 + turn % 2) * MILLION)
        device.guest.run("device-work shares 100")
    event = device.stats().events[0]
    assert event.taken == approx(event.count / (40.5 * MILLION), abs=1.5) and event.taken >= 4
    device.set_rate(period=100000)
    device.guest.run("device-work shares 5")
    device.stop()
    event = device.stats().events[0]
    assert 0 <= event.count - sum(sample.weight for sample in device.take()) <= 100000


@each_backend
@pytest.mark.usual(kernel="6.1", backend="kernel")
def test_a_rate_reaches_a_stopped_session_and_an_offline_cpu(lab, kernel, pmu, backend):
    device = Device(guests.boot(lab, kernel=kernel, pmu=pmu), backend)
    device.configure(device.event("instructions", EXACT, period=1 << 45))
    device.map()
    device.guest.run(f"echo 0 >{guests.CPU_1}")
    device.set_rate(period=2 * MILLION)
    device.guest.run(f"echo 1 >{guests.CPU_1}; sleep 0.5")
    samples = device.sample("taskset 1 device-work shares 200; taskset 2 device-work shares 200")
    for cpu in range(2):
        weights = sorted(sample.weight for sample in samples if sample.cpu == cpu)
        assert weights[len(weights) // 2] == approx(2 * MILLION, rel=0.1)


def refusal(call, *arguments, **named):
    with pytest.raises(OSError) as raised:
        call(*arguments, **named)
    return raised.value.errno


def test_bad_rates_are_refused(lab):
    device = Device(guests.boot(lab))
    assert refusal(device.set_rate, frequency=100) == errno.ENODATA
    device.configure(device.event("cycles", frequency=100), device.event("instructions", period=MILLION),
                     device.event("branches", abi.USER | abi.COUNT_ONLY))
    for event, rate in [(0, {}), (0, {"period": 5000}), (0, {"frequency": 100001}),
                        (0, {"frequency": 10, "period": 5000}), (0, {"frequency": 10, "reserved": 1}),
                        (1, {"frequency": 10}), (1, {"period": (1 << 46) + 1}), (2, {"period": 5000}),
                        (2, {"frequency": 10}), (2, {}), (3, {"period": 5000}),
                        (2**32 - 1, {"period": 5000})]:
        assert refusal(device.set_rate, event, **rate) == errno.EINVAL, (event, rate)
    assert refusal(device.ioctl, abi.SET_RATE, struct.pack("4I", 16, 0, 10, 0)) == errno.EINVAL
    assert device.stats().events[1].period == MILLION
    for asked, given in [(1 << 46, 1 << 46), (1, 2), (1 << 46, 1 << 46)]:
        device.set_rate(1, period=asked)
        assert device.stats().events[1].period == given


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(backend="msr")
def test_the_handlers_time_is_part_of_each_nmi(lab, backend):
    """Reading four more counters lengthens the NMI and the handler by the same. The samples are too few
    for the throttle to check on them, so they are all alike."""
    device = Device(guests.boot(lab, exact=True, cpus=1), backend)
    costs = []
    for flags in (0, abi.WITH_VALUES):
        device.reopen()
        device.configure(device.event("instructions", abi.USER, period=MILLION),
                         *(device.event(name, abi.USER | abi.COUNT_ONLY)
                           for name in ("cycles", "branches", "loads", "stores")), flags=flags)
        assert device.stats().handler_ns == 0
        device.start()
        nmi = device.guest.run("nmi-cost >/dev/null; device-work shares 300; nmi-cost").json()
        stats = device.stats()
        costs.append((nmi["instructions"], stats.handler_ns / stats.overflows))
    (short_nmi, short_handler), (long_nmi, long_handler) = costs
    assert 100 < short_handler < short_nmi
    assert long_handler - short_handler == approx(long_nmi - short_nmi, rel=0.01)


def test_the_handlers_time_is_kept_for_each_cpu(lab):
    device = Device(guests.boot(lab, exact=True), "timer")
    device.configure(abi.Event(abi.USER | abi.KERNEL, frequency=1000, groups=1))
    device.sample("sleep 0.2")
    each = [device.stats(cpu) for cpu in range(2)]
    assert all(100 < stats.handler_ns / stats.overflows for stats in each)
    assert device.stats().handler_ns == sum(stats.handler_ns for stats in each)
    older = sizeof(abi.Stats) - 8
    answer = device.ioctl(abi.STATS, bytes(abi.Stats(older, abi.ALL_CPUS, handler_ns=7)))
    assert (abi.Stats.from_buffer_copy(answer).size, answer[older:older + 8]) == (older, struct.pack("Q", 7))
