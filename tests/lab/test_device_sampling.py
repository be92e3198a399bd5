# SPDX-License-Identifier: GPL-2.0-or-later
"""The module's samples say what ran, and their weights add up to what was counted."""

from collections import Counter
from statistics import mean

import bounds
import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device
from pytest import approx

MILLION = 10**6
BIG_RING = 1 << 22
WORKING_PMUS = ["intel", "intel-v2", "intel-hybrid", "amd", "amd-legacy", "amd-v2"]


def sampled(device, script, *events, **options):
    device.configure(*events, ring_bytes=BIG_RING, **options)
    device.map()
    return device.sample(script)


def assert_ring_is_in_order(samples, cpu):
    own = [sample for sample in samples if sample.cpu == cpu]
    assert [sample.sequence for sample in own] == list(range(len(own)))
    for earlier, later in zip(own, own[1:]):
        assert later.tsc > earlier.tsc and later.time >= earlier.time
        assert all(later.values[event] >= value for event, value in earlier.values.items())


@pytest.mark.parametrize("pmu", WORKING_PMUS)
@pytest.mark.thorough
def test_counters_find_shares_and_totals(lab, kernel, pmu):
    """One event alone, then several at once: the NMI takes a different path for each."""
    # By the real clock, emulated NMIs at this period are a flood, and the throttle would leave few samples.
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, exact=True)
    work = "taskset 1 device-work shares 400 & taskset 2 device-work shares 400; wait"
    device = Device(guest)
    for backend, names in [("msr", ["instructions"]), ("kernel", ["instructions", "branches"]),
                           ("msr", ["instructions", "branches", "cycles"])]:
        device.reopen(backend)
        events = [device.event(name, abi.USER, period=20011) for name in names]
        samples = sampled(device, work, *events, flags=abi.WITH_VALUES)
        stats = device.stats()
        for index, name in enumerate(names):
            own = [sample for sample in samples if sample.event == index]
            # Each loop's end is mispredicted, which costs cycles.
            guests.assert_work(own, 40 * MILLION if name == "branches" else 80 * MILLION, allowance=0.005)
            guests.assert_shares(own, rounds=800)
            assert sum(sample.weight for sample in own) == stats.events[index].stored_weight
        assert stats.taken == stats.stored == len(samples)
        for cpu in range(2):
            assert device.stats(cpu).stored > 500
            assert_ring_is_in_order(samples, cpu)


@pytest.mark.thorough
def test_timer_finds_shares_without_a_pmu(lab, kernel):
    device = Device(guests.boot(lab, kernel=kernel, pmu="none", exact=True), "timer")
    assert device.reasons() == {"msr": abi.Reason.NO_PMU, "kernel": abi.Reason.NO_PMU,
                                "timer": abi.Reason.NONE}
    samples = sampled(device, "taskset 1 device-work shares 4000",
                      abi.Event(abi.USER | abi.KERNEL, frequency=5000, groups=1), cpus=[0, 1])
    guests.assert_shares(samples, rounds=4000)
    for cpu in range(2):
        assert_ring_is_in_order(samples, cpu)
        own = [sample for sample in samples if sample.cpu == cpu]
        assert sum(sample.weight for sample in own[1:]) == approx(own[-1].time - own[0].time,
                                                                  rel=0.001)
        # A timer is served late while the other CPU has the clock that they share.
        mean_period = device.stats(cpu).events[0].active_ns / len(own)
        assert mean_period == bounds.mean_period(200000, len(own), allowance=0.07)
    assert Counter(s.context for s in samples if s.cpu == 1).most_common(1)[0][0] == abi.Context.IDLE


@pytest.mark.parametrize("kernel, pmu", [("6.1", "intel"), ("6.12", "amd")])
@pytest.mark.usual(pmu="amd")
def test_totals_agree_with_perf_stat(lab, kernel, pmu):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, exact=True)
    misses = "r08d1" if pmu == "intel" else "rc860"
    expected = guests.perf_counts(guest, f"cycles:u,{misses}:u", "device-work bursts 5")
    device = Device(guest)
    for backend in ("msr", "kernel"):
        device.reopen(backend)
        samples = sampled(device, "echo $$ >/tmp/pid; exec device-work bursts 5",
                          device.event("cycles", abi.USER, period=100003),
                          device.event("misses", abi.USER, period=503))
        pid = int(guest.read("/tmp/pid"))
        own = [[s for s in samples if s.pid == pid and s.event == index] for index in range(2)]
        # The shell that turns into the workload has some thousands of misses of its own.
        assert sum(s.weight for s in own[0]) == approx(expected[0], rel=0.02)
        assert guests.weights(own[1], "miss")["miss"] == approx(expected[1], rel=0.02)
        assert guests.weights(own[0], "sixty", "miss").most_common(1)[0][0] == "sixty"


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(kernel="6.12", backend="msr")
def test_samples_carry_clocks_and_counter_values(lab, kernel, backend):
    device = Device(guests.boot(lab, kernel=kernel, exact=True), backend)
    tsc_khz = device.caps().tsc_khz
    samples = sampled(device, "taskset 1 device-work shares 200",
                      device.event("instructions", abi.USER | abi.EXACT_PERIOD, period=100000),
                      device.event("branches", abi.USER | abi.COUNT_ONLY), flags=abi.WITH_VALUES)
    own = [sample for sample in samples if guests.weights([sample], "sixty", "thirty", "ten")]
    assert len(own) == approx(200, abs=1) and {sample.event for sample in samples} == {0}
    for earlier, later in zip(own, own[1:]):
        assert later.values[0] - earlier.values[0] == later.weight == 100000
        assert later.values[1] - earlier.values[1] == approx(50000, abs=10)
        assert (later.tsc - earlier.tsc) * MILLION / tsc_khz == approx(later.time - earlier.time,
                                                                       rel=0.01)
    assert {(s.mode, s.context, s.flags, s.pid) for s in own} == {(0, 0, 0, own[0].tid)}


@pytest.mark.parametrize("backend", ["msr", "kernel", "timer"])
@pytest.mark.usual(backend="timer")
def test_jitter_measures_work_in_step_with_the_period(lab, backend):
    device = Device(guests.boot(lab, exact=True), backend)
    flags = abi.USER | abi.KERNEL if backend == "timer" else abi.USER
    # The debug kernel's interrupts are so slow that the shorter period would be throttled.
    period = 200000 if device.guest.kernel.debug else 40000
    samples = sampled(device, f"taskset 1 device-work lockstep {period // 5}",
                      device.event("instructions", flags, period=period), cpus=[0, 1])
    found = guests.weights(samples, "lockstep", "lockstep_short")
    assert found["lockstep_short"] / found.total() == bounds.share(0.25, found.total() / period)
    periods = [s.weight for s in samples if guests.weights([s], "lockstep")]
    assert mean(periods) == bounds.mean_period(period, len(periods))
    assert min(periods) < 0.55 * period and max(periods) > 1.45 * period


def modes_of_work(device):
    """The debug kernel's NMIs are so long that an event in kernel mode would count much besides the work."""
    return abi.USER if device.guest.kernel.debug else abi.USER | abi.KERNEL


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(backend="kernel")
def test_period_adapts_to_the_frequency(lab, backend):
    device = Device(guests.boot(lab, exact=True), backend)
    # Not cycles: they come faster while the program is loaded, and the period sinks slowly after that.
    samples = sampled(device, "taskset 1 device-work shares 1500",
                      device.event("instructions", modes_of_work(device), frequency=5000),
                      device.event("branches", abi.USER, frequency=2000))
    for index, frequency in enumerate([5000, 2000]):
        times = [s.time for s in samples if s.event == index and s.cpu == 0 and s.mode == abi.Mode.USER]
        late = times[len(times) // 3:-len(times) // 10]
        # The period rises quickly and sinks slowly, so it stays a little long.
        interval = (late[-1] - late[0]) / (len(late) - 1)
        assert interval == bounds.mean_period(1e9 / frequency, len(late) - 1, allowance=0.05)
    assert [event.throttles for event in device.stats().events] == [0, 0]


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(backend="msr")
def test_waking_from_idle_brings_no_flood_and_no_false_weight(lab, backend):
    device = Device(guests.boot(lab, exact=True), backend)
    samples = sampled(device, "taskset 1 device-work naps 12",
                      device.event("cycles", modes_of_work(device), frequency=9973))
    # The kernel's cycles just before a sample in the loops are charged to them, and the other way round.
    assert guests.weights(samples, *guests.SPINNERS).total() == bounds.total(120 * MILLION, 150000, 12, 0.02)
    guests.assert_shares(samples, rounds=1200)
    [stats] = device.stats(0).events
    assert stats.throttles == 0
    # 120 ms of work is worth 1200 samples, and the whole run 25,000.
    assert 1000 < stats.taken < 3000


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(backend="msr")
def test_bursts_are_charged_to_the_code_that_causes_them(lab, backend):
    device = Device(guests.boot(lab, exact=True), backend)
    bursts = 100  # The first may drive the period up, and it takes some 50 to sink again.
    samples = sampled(device, f"taskset 1 device-work bursts {bursts}", device.event("misses", frequency=997))
    found = guests.weights(samples, "miss", "sixty")
    assert found["miss"] == approx(bursts * 20000, rel=0.1)
    assert found["sixty"] < 0.02 * found["miss"]
    [stats] = device.stats(0).events
    assert stats.throttles == 0 and bursts < stats.taken < 20 * bursts


@pytest.mark.parametrize("pmu", ["intel", "intel-v2", "amd", "amd-v2"])
@pytest.mark.usual(pmu="intel-v2")
def test_counts_survive_counter_wraps(lab, pmu):
    device = Device(guests.boot(lab, pmu=pmu))
    # Without full-width writes a general counter overflows every 2^31 events.
    sampled(device, "taskset 1 device-work leaps 20",
            device.event("instructions", abi.USER | abi.COUNT_ONLY))
    assert 0 < device.stats().events[0].count - 20 * 2**45 < 5 * MILLION


@pytest.mark.thorough
def test_periods_may_be_longer_than_a_counter(lab):
    device = Device(guests.boot(lab, pmu="intel-narrow"))
    samples = sampled(device, "taskset 1 device-work shares 650",
                      device.event("instructions", abi.USER | abi.EXACT_PERIOD, period=20 * MILLION))
    assert [sample.weight for sample in samples] == [20 * MILLION] * 3


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("amd", "msr"), ("intel", "kernel")])
@pytest.mark.usual(pmu="intel", backend="msr")
def test_rotation_keeps_rates_and_remaining_counts(lab, pmu, backend):
    """A turn is shorter than a period, so an event that started afresh would never be sampled."""
    device = Device(guests.boot(lab, pmu=pmu, exact=True), backend)
    device.configure(device.event("instructions", abi.USER, period=2 * MILLION, groups=0b01),
                     device.event("branches", abi.USER, period=MILLION, groups=0b10),
                     device.event("cycles", abi.USER, period=MILLION, groups=abi.EVERY_GROUP),
                     flags=abi.WITH_VALUES)
    device.map()
    device.call("rotate 2 1000")
    # Less of a turn goes to the work on the debug kernel, so it takes more turns to even out.
    work = (1000 if device.guest.kernel.debug else 200) * MILLION
    samples = device.sample(f"taskset 1 device-work shares {work // 100000}")
    first, second, every = device.stats(0).events
    assert first.active_ns + second.active_ns == approx(every.active_ns, rel=0.05)
    for event, total in ((first, work), (second, work / 2), (every, work)):
        # The turns do not share out the work quite as they do the time.
        scale = every.active_ns / event.active_ns
        assert event.stored_weight * scale == bounds.total(total, event.period * scale, allowance=0.03)
    assert {tuple(s.values) for s in samples if s.event == 0} == {(0, 2)}
    assert {tuple(s.values) for s in samples if s.event == 1} == {(1, 2)}


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.thorough
def test_hybrid_cores_use_their_own_encodings(lab, kernel, backend):
    device = Device(guests.boot(lab, kernel=kernel, pmu="intel-hybrid", exact=True), backend)
    caps = device.caps()
    assert caps.flags & abi.HYBRID
    assert [(core.cpus, core.first_cpu) for core in caps.cores[:2]] == [(1, 0), (1, 1)]
    misses, big_only = (device.event("misses", abi.USER, period=1009) for _ in range(2))
    misses.encodings[0].config = 0x0151  # The E-cores do not count this.
    misses.encodings[0].general_mask = big_only.encodings[0].general_mask = 0xF
    misses.encodings[1].perf_type = int(device.guest.read("/sys/devices/cpu_atom/type"))
    big_only.encodings[1].flags = 0
    samples = sampled(device, "taskset 1 device-work bursts 3; taskset 2 device-work bursts 3",
                      misses, big_only)
    bursts = bounds.total(60000, 1009, stretches=3)
    for cpu, event, expected in [(0, 0, bursts), (1, 0, bursts), (0, 1, bursts), (1, 1, 0)]:
        own = [sample for sample in samples if (sample.cpu, sample.event) == (cpu, event)]
        assert guests.weights(own, "miss")["miss"] == expected
    assert [device.stats(cpu).core_type for cpu in range(2)] == [0, 1]
    assert device.stats(1).events[1].active_ns == 0


def test_nmi_is_cheaper_than_perfs(lab):
    """The lab counts instructions, so this holds on a noisy machine too."""
    guest = guests.boot(lab, exact=True)
    # NMIs cost more while the throttle checks for progress. In a short run, that can be half of them.
    work = "device-work shares 2000"
    guest.run(f"nmi-cost; perf record -q -a -e cycles:u -c 100000 -o /tmp/perf.data {work}")
    perf = guest.run("nmi-cost").json()
    device = Device(guest)
    for backend, ratio, accesses in [("msr", 0.40, 4), ("kernel", 0.70, 7)]:
        device.reopen(backend)
        device.configure(device.event("cycles", abi.USER, frequency=9973))
        device.start()
        ours = guest.run(f"nmi-cost >/dev/null; {work}; nmi-cost").json()
        print(backend, ours, perf)
        assert ours["nmis"] > 200
        assert ours["instructions"] <= ratio * perf["instructions"]
        assert ours["msr_accesses"] <= accesses + 0.02
