# SPDX-License-Identifier: GPL-2.0-or-later
"""The module beside the PMU's other users: perf, the watchdog, firmware, hypervisors."""

import errno

import pytest
from pmcdevice import abi, guests
from pmcdevice.abi import Reason
from pmcdevice.client import Device, Refused
from pytest import approx

WORK = "device-work shares 100"


def perf_counts_rightly(guest):
    result = guest.run(f"perf stat -x, -e instructions:u {WORK}", check=False)
    count = result.stderr.split(",")[0]
    return count.isdigit() and int(count) == approx(10**7, rel=0.01)


def perf_samples_rightly(guest):
    guest.stop_perfs_throttle()  # On a busy host it would hold samples back.
    guest.run(f"nmi-cost; perf record -q -B -N -e instructions:u -c 100000 -o /tmp/perf.data {WORK}")
    return guest.run("nmi-cost").json()["nmis"] == approx(100, abs=5)


def assert_samples_rightly(device, *names):
    device.configure(*(device.event(name, abi.USER, period=50000) for name in ("instructions", *names)))
    device.map()
    samples = [sample for sample in device.sample(WORK) if sample.event == 0]
    guests.assert_work(samples, 10**7)


def refusal(device):
    with pytest.raises(Refused) as failure:
        device.configure(device.event("cycles", frequency=997))
    return failure.value.errno, failure.value.reason


@pytest.mark.parametrize("kernel, pmu", [("6.12", "intel"), ("6.1", "amd"), ("6.12", "amd-v2")])
@pytest.mark.usual(pmu="amd")
def test_perf_works_before_and_after(lab, kernel, pmu):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
    assert perf_counts_rightly(guest)
    device = Device(guest)
    assert_samples_rightly(device, "cycles")
    assert not perf_counts_rightly(guest)
    device.start()
    guest.run(f"kill -9 {device.pid}; until rmmod pmcsample; do sleep 0.05; done; nmi-cost; {WORK}")
    assert guest.run("nmi-cost").json()["nmis"] == 0
    assert perf_counts_rightly(guest) and perf_samples_rightly(guest)


@pytest.mark.parametrize("kernel, pmu", [("6.1", "intel"), ("6.12", "amd")])
@pytest.mark.usual(pmu="amd")
def test_kernel_backend_lives_beside_the_watchdog_and_perf(lab, kernel, pmu):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
    device = Device(guest)
    assert_samples_rightly(device)
    device.reopen()
    guest.run("sysctl kernel.nmi_watchdog=1")
    assert device.reasons() == {"msr": Reason.COUNTERS_BUSY, "kernel": 0, "timer": 0}
    assert device.caps().cores[0].firmware_general_mask == 0
    assert refusal(device) == (errno.EBUSY, Reason.COUNTERS_BUSY)
    device.backend = "kernel"
    assert_samples_rightly(device, "cycles")
    device.start()
    assert perf_counts_rightly(guest)
    device.reopen("msr")
    assert refusal(device) == (errno.EBUSY, Reason.COUNTERS_BUSY)
    guest.run("sysctl kernel.nmi_watchdog=0")
    assert_samples_rightly(device)


def test_watchdog_ticks_after_us(lab):
    guest = guests.boot(lab, exact=True)
    device = Device(guest)
    assert_samples_rightly(device, "cycles")
    device.close()
    guest.run("sysctl kernel.nmi_watchdog=1; nmi-cost; device-work leaps 1")
    assert guest.run("nmi-cost").json()["nmis"] >= 1


def rival_perf(guest):
    """Wants every general counter once enabled. Of two pinned events, the older wins."""
    def tell(order):
        guest.run(f"echo {order} >/tmp/orders; head -1 /tmp/done")

    guest.run("mkfifo /tmp/orders /tmp/done; perf stat -a -e branches:D,branches:D,branches:D,branches:D "
              "-D -1 --control fifo:/tmp/orders,/tmp/done >/dev/null 2>&1 &")
    tell("ping")
    return tell


def test_time_without_a_counter_is_not_counted_as_active(lab):
    guest = guests.boot(lab, watchdog=False)
    tell_perf = rival_perf(guest)
    device = Device(guest, "kernel")
    device.configure(device.event("branches", period=10**6))
    tell_perf("enable")
    device.start()
    [event] = device.stats().events
    assert event.active_ns == 0 and event.starved_ns > 0
    tell_perf("disable")
    device.select(0)
    guest.run(WORK)
    assert device.stats().events[0].count > 5 * 10**6


def test_a_starved_event_does_not_take_the_others_with_it(lab):
    guest = guests.boot(lab, watchdog=False)
    tell_perf = rival_perf(guest)
    device = Device(guest, "kernel")
    # Instructions have a fixed counter, which perf leaves free.
    device.configure(device.event("branches", period=10**6, groups=0b10),
                     device.event("instructions", abi.USER, period=10**6, groups=0b11))
    tell_perf("enable")
    device.start()
    device.select(1)
    guest.run(WORK)
    branches, instructions = device.stats().events
    assert branches.active_ns == 0 and instructions.count > 10**7


@pytest.mark.parametrize("pmu, msr, kernel_backend", [
    ("intel-drops-writes", Reason.WRITES_DROPPED, Reason.NO_PMU),
    ("amd-drops-writes", Reason.WRITES_DROPPED, Reason.NO_PMU),
    ("intel-drops-nmis", Reason.NO_OVERFLOW, Reason.NO_OVERFLOW),
    ("intel-v6", Reason.PERFMON_V6, Reason.NONE),
    ("amd-15h", Reason.CONSTRAINED_COUNTERS, Reason.NONE),
    ("none", Reason.NO_PMU, Reason.NO_PMU),
])
@pytest.mark.usual(pmu="amd-15h")
@pytest.mark.usual(pmu="amd-drops-writes")
@pytest.mark.usual(pmu="intel-drops-nmis")
def test_an_unsafe_pmu_is_refused_with_its_reason(lab, pmu, msr, kernel_backend):
    device = Device(guests.boot(lab, pmu=pmu))
    assert device.reasons() == {"msr": msr, "kernel": kernel_backend, "timer": Reason.NONE}
    assert refusal(device) == (errno.ENODEV, msr)
    device.backend = "kernel"
    if kernel_backend == Reason.NONE:
        assert_samples_rightly(device)
    else:
        assert refusal(device) == (errno.ENODEV, kernel_backend)


@pytest.mark.parametrize("pmu, select, counter, general, fixed", [
    ("intel-firmware", 0x186, 0xC1, 3, 0b10), ("amd-firmware", 0xC0010200, 0xC0010201, 5, 0),
])
@pytest.mark.usual(pmu="intel-firmware")
def test_firmware_keeps_its_counters(lab, pmu, select, counter, general, fixed):
    guest = guests.boot(lab, pmu=pmu, stock=False)  # The watchdog would take one of them as it boots.
    guest.modprobe("msr")
    controls = [select, 0x38D, 0x38F] if fixed else [select]
    before = [guests.read_msr(guest, 0, address) for address in controls]
    device = Device(guest)
    core = device.caps().cores[0]
    assert (core.firmware_general_mask, core.firmware_fixed_mask) == (1, fixed)
    assert device.reasons() == {"msr": Reason.NONE, "kernel": Reason.FIRMWARE, "timer": Reason.NONE}
    assert core.general_mask == (1 << general) - 1 << 1
    with pytest.raises(Refused) as failure:
        device.configure(*[device.event("loads", period=10**6)] * (general + 1))
    assert failure.value.reason == Reason.FIRMWARE

    counted = sum(guests.read_msr(guest, cpu, counter) for cpu in range(2))
    assert_samples_rightly(device, "cycles", "branches")
    assert sum(guests.read_msr(guest, cpu, counter) for cpu in range(2)) > counted + 10**7
    device.close()
    assert [guests.read_msr(guest, 0, address) for address in controls] == before


def test_firmware_may_own_every_counter(lab):
    guest = guests.boot(lab)
    guest.modprobe("msr")
    take_all = "for select in 0x186 0x187 0x188 0x189; do lab-cpu {} wrmsr $select 0x43003c; done"
    guest.run(take_all.format(1))
    device = Device(guest)
    assert refusal(device) == (errno.EBUSY, Reason.FIRMWARE)
    guest.run(take_all.format(0))  # The capabilities are tried on whichever CPU asks for them.
    assert device.reasons()["msr"] == Reason.FIRMWARE
