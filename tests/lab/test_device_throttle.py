# SPDX-License-Identifier: GPL-2.0-or-later
"""Floods of samples leave the machine working, and the rates right."""

import bounds
import pytest
from pmcdevice import abi, guests, shapes
from pmcdevice.client import Device
from pmcdevice.guests import EVERY_BACKEND, SPINNERS
from pmcdevice.shapes import Shape
from pytest import approx


def unhurried_ns(guest, command):
    """In exact mode time is instructions, so a command's duration is what sampling left to it."""
    device = Device(guest, "timer", name="clock")
    device.configure(device.event("cycles", abi.USER | abi.COUNT_ONLY), cpus=[0])
    device.start()
    guest.run(command)
    device.stop()
    elapsed = device.stats().events[0].active_ns
    device.close()
    return elapsed


def assert_counted_through(event):
    assert event.throttles > 0 and 0 < event.backoff_ns <= event.active_ns
    assert event.throttled_ns == event.throttled_weight == 0
    assert event.stored_weight + event.lost_weight == approx(event.count, rel=0.02)


@pytest.mark.parametrize("kernel, pmu, backend", EVERY_BACKEND)
@pytest.mark.usual(pmu="intel", backend="msr")
@pytest.mark.usual(pmu="amd", backend="msr")
@pytest.mark.usual(pmu="amd", backend="kernel")
@pytest.mark.usual(pmu="intel", backend="timer")
def test_a_period_of_one_is_throttled(lab, kernel, pmu, backend):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, exact=True)
    work = "taskset 1 device-work shares 600"
    unhurried = unhurried_ns(guest, work)
    device = Device(guest, backend)
    device.configure(device.event("instructions", period=1), cpus=[0], ring_bytes=1 << 22)
    device.map(0)
    samples = device.sample(work)
    [event] = device.stats().events
    assert event.active_ns < 2 * unhurried
    assert event.taken < 2500 + event.active_ns / 10000
    assert_counted_through(event)
    assert event.count > 60 * 10**6
    guests.assert_shares(samples, rounds=600)


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("amd", "msr"), ("intel", "kernel")])
@pytest.mark.usual(pmu="intel", backend="msr")
def test_another_drivers_slow_handler_is_allowed_for(lab, pmu, backend):
    guest = guests.boot(lab, with_programs=True, pmu=pmu, exact=True, watchdog=backend != "msr")
    guest.install_module(guests.PROGRAMS / "slow_nmis.c")

    def record(rate):
        guest.run(f"pmcctl record -a --backend {backend} -e cycles {rate} --stacks none -- "
                  "taskset 1 device-work shares 2000", timeout=300)
        flags = "--run last --format json --by function --process device-work"
        return guest.run(f"pmcctl report {flags}").json()["events"][0]

    unhurried = record("-F 97")["active_seconds"]
    guest.run("insmod slow_nmis.ko")
    event = record("-c 2000")
    totals = {row["function"]: row["total"] for row in event["rows"]}
    # The two CPUs share one clock here, and each may give a third of it to sampling.
    assert event["throttled_seconds"] > 0 and event["active_seconds"] < 3 * unhurried
    # The other handler's cycles are counted too, and charged to whatever is sampled next.
    assert 2e8 < sum(totals[name] for name in SPINNERS) < 1e9 * event["active_seconds"]
    # The longest periods, which carry most of the weight, are a part of the samples only.
    worth = sum(row["samples"] for row in event["rows"]) / 2
    assert totals["sixty"] / sum(totals[name] for name in SPINNERS) == bounds.share(0.6, worth)


@pytest.mark.parametrize("pmu, backend",
                         [("amd", "msr"), ("intel", "msr"), ("amd", "kernel"), ("amd", "timer")])
@pytest.mark.usual(pmu="amd", backend="msr")
@pytest.mark.usual(pmu="amd", backend="kernel")
def test_a_guest_with_a_fifth_of_a_real_cpu_gets_its_work_done(lab, pmu, backend):
    """The lab fails on a soft lockup. How long it takes is for tests/bench/flood."""
    guest = guests.boot(lab, pmu=pmu)
    device = Device(guest, backend)
    device.configure(device.event("cycles", period=1))
    with guest.rationed(running=0.002, stopped=0.008):
        device.start()
        guest.run("taskset 1 device-work shares 100 & taskset 2 device-work shares 100; wait")
        device.stop()
    for cpu in range(2):
        [event] = device.stats(cpu).events
        assert event.throttles > 0
        # With its work done, it has taken one sample for 1,000 of its instructions at most.
        assert backend == "timer" or event.count / event.taken > 1000


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("amd-late", "msr"), ("amd", "kernel")])
@pytest.mark.usual(pmu="amd-late")
def test_an_event_beside_a_flood_is_still_counted_rightly(lab, pmu, backend):
    """By the real clock an emulated NMI is so slow that the limit on the rate is never reached."""
    guest = guests.boot(lab, pmu=pmu)
    device = Device(guest, backend)
    device.configure(device.event("cycles", period=1), device.event("branches", period=1),
                     device.event("instructions", abi.USER, period=10**6))
    device.start()
    guest.run("taskset 1 device-work shares 100")
    device.stop()
    cycles, branches, instructions = device.stats(0).events
    assert cycles.throttles > 0 and branches.throttles > 0
    # The shells and the device server run some instructions too.
    assert instructions.stored_weight + instructions.lost_weight == bounds.total(10**7, 10**6, allowance=0.1)


@pytest.mark.parametrize("backend", ["msr", "kernel", "timer"])
@pytest.mark.usual(backend="msr")
def test_a_real_time_task_that_fills_the_cpu_is_sampled_throughout(lab, backend):
    guest = guests.boot(lab, exact=True)
    device = Device(guest, backend)
    device.configure(device.event("instructions", abi.USER, period=1), cpus=[1], ring_bytes=1 << 22)
    device.map(1)
    guest.run("sysctl kernel.sched_rt_runtime_us=-1")
    samples = device.sample("taskset 2 device-work urgent 1000")
    weights = guests.weights(samples, *SPINNERS)
    # The timer's weights include the time of sampling, which may be up to a third.
    assert weights.total() == (bounds.Between(1e8, 1.5e8) if backend == "timer" else approx(1e8, rel=0.01))
    assert max(sample.weight for sample in samples if guests.weights([sample], *SPINNERS)) < 10**7


def test_periods_return_to_what_was_asked_once_the_flood_is_over(lab):
    guest = guests.boot(lab, exact=True)
    device = Device(guest)
    device.configure(device.event("instructions", abi.USER, period=100), cpus=[1])
    device.start()
    guest.run("taskset 2 device-work shares 300; taskset -p 1 1; taskset -p 1 $PPID")
    guest.run(f"taskset -p 1 {device.pid}; taskset 1 sleep 2")
    [event] = device.stats().events
    assert event.throttles > 0 and event.backoff_ns < 1.5e9 and event.period == 100


def test_long_walks_are_throttled(lab):
    guest = guests.boot(lab, exact=True)
    device = shapes.open_device(guest, "msr", "unwind", depth=4096, frequency=4999, ring_bytes=1 << 25)
    with Shape(device, "frames-static", "signal-loop") as shape:
        shape.warm_up()
        assert {len(stack.user) for stack in shape.sample()} == {4096}
        # Checks come at random, some 200 in a second, and the four doublings take 60 of them on average.
        # On the debug kernel each walk takes longer, and so does the start of each of these commands.
        settling, measuring = (1.5, 4) if guest.kernel.debug else (0.7, 1.5)
        device.start()
        guest.run(f"sleep {settling}")
        before = device.stats().events[0]
        guest.run(f"sleep {measuring}")
        device.stop()
    after = device.stats().events[0]
    elapsed = (after.active_ns - before.active_ns) / guest.machine.cpus
    assert after.backoff_ns > before.backoff_ns and after.taken == after.stored
    assert after.count - before.count > 0.6 * elapsed


def test_a_stack_in_slow_memory_is_read_for_a_bounded_time(lab):
    guest = guests.boot(lab, exact=True)
    guest.install_module(guests.PROGRAMS / "slow_reads.c")
    device = shapes.open_device(guest, "msr", "unwind", depth=4096, slice_bytes=65536, frequency=97)
    with Shape(device, "frames-static", "deep 400") as shape:
        guest.run("insmod slow_reads.ko")
        # Whole, the slice would take 65 ms, and the walk 100. Four milliseconds are allowed, and four reads.
        assert all(0 < len(stack.slice.stack) <= 4000 + 4 * 512 for stack in shape.sample())
        shape.warm_up()
        for stack in shape.sample():
            assert stack.end.name == "UNREADABLE" and 2 < len(stack.user) <= 2 + (4000 + 4 * 512) / 256


@pytest.mark.parametrize("limit", [1000, 250])
@pytest.mark.usual(kernel="6.1", limit=250)
def test_perfs_own_limit_is_kept_and_nothing_goes_uncounted(lab, kernel, limit):
    guest = guests.boot(lab, kernel=kernel, exact=True)
    guest.run(f"sysctl kernel.perf_event_max_sample_rate={limit}")
    device = Device(guest, "kernel")
    device.configure(device.event("instructions", abi.USER, period=100000), cpus=[0])
    device.start()
    guest.run("taskset 1 device-work shares 5000")
    device.stop()
    [event] = device.stats().events
    assert_counted_through(event)
    assert event.count == approx(5e8, rel=0.01)
    assert limit / 4 < event.taken / (event.active_ns / 1e9) < limit * 1.2


def test_a_cpu_without_ticks_does_not_trip_perfs_limit(lab):
    guest = guests.boot(lab, exact=True, append="nohz_full=1")
    guest.run("sysctl kernel.perf_event_max_sample_rate=5000")
    device = Device(guest, "kernel")
    device.configure(device.event("instructions", abi.USER, period=10**6), cpus=[1])
    device.start()

    def ticks():
        return int(guest.run("awk '/LOC:/ {print $3}' /proc/interrupts").stdout)

    before = ticks()
    guest.run("taskset 2 device-work shares 5000")
    assert ticks() - before < 60  # It would have 125.
    [event] = device.stats().events
    assert event.throttles == 0 and 5e8 / event.taken == bounds.mean_period(10**6, event.taken)
