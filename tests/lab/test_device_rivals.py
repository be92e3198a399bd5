# SPDX-License-Identifier: GPL-2.0-or-later
"""The msr backend beside tools that write the PMU's registers themselves, as PCM and LIKWID do."""

from datetime import datetime

import bounds
import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device
from pytest import approx

INTEL_SELECTS, INTEL_COUNTERS = range(0x186, 0x18A), [*range(0xC1, 0xC5), 0x309, 0x30A]
AMD_SELECTS, AMD_COUNTERS = range(0xC0010200, 0xC001020C, 2), range(0xC0010201, 0xC001020C, 2)
STORES_IN_BOTH_MODES = 0x4382D0

MEDDLINGS = {
    "intel-stopped": {0x38F: 0},
    "intel-cleared": dict.fromkeys([*INTEL_SELECTS, 0x38D], 0),
    "intel-zeroed": dict.fromkeys(INTEL_COUNTERS, 0),
    "intel-taken": {**dict.fromkeys(INTEL_SELECTS, STORES_IN_BOTH_MODES), 0x38D: 0x333},
    "amd-cleared": dict.fromkeys(AMD_SELECTS, 0),
    "amd-zeroed": dict.fromkeys(AMD_COUNTERS, 0),
    "amd-v2-stopped": {0xC0000301: 0},
}


def boot(lab, pmu, **machine):
    guest = guests.boot(lab, pmu=pmu, exact=True, watchdog=False, **machine)
    guest.modprobe("msr")
    guest.run("echo on >/sys/module/msr/parameters/allow_writes")
    return guest


def writing(registers, cpu=1):
    return "; ".join(f"lab-cpu {cpu} wrmsr {address} {value}" for address, value in registers.items())


@pytest.mark.parametrize("meddling", MEDDLINGS)
@pytest.mark.usual(meddling="intel-taken")
def test_sampling_recovers_within_a_second(lab, meddling):
    guest = boot(lab, meddling.rpartition("-")[0])
    device = Device(guest)
    device.configure(device.event("instructions", abi.USER, period=100000),
                     device.event("branches", abi.USER | abi.COUNT_ONLY), flags=abi.WITH_VALUES, cpus=[1])
    device.map(1)
    device.start()
    work = "taskset 2 device-work shares 100"
    guest.run(f"{work}; sleep 1")
    assert device.stats().disturbances == 0
    earlier = device.take()
    # Nothing but the module's own audit can notice it, until the work is over.
    guest.run(f"{writing(MEDDLINGS[meddling])}; taskset 2 device-work naps 1; sleep 0.8; {work}")
    samples = device.take()
    stats = device.stats()
    recent = [sample for sample in samples if sample.time > stats.disturbed_until]
    assert guests.weights(recent, *guests.SPINNERS).total() >= bounds.total(10**7, 100000, stretches=2).low
    assert stats.disturbances >= 1 and 0 < stats.disturbed_until - stats.disturbed_from < 1e9
    branches = [sample.values[1] for sample in earlier + samples]
    assert branches == sorted(branches) and branches[-1] <= stats.events[1].count < 2e7
    for event in stats.events:
        assert event.starved_ns < 1e9
    assert max(sample.weight for sample in samples) < 400000


def test_a_rival_keeps_its_counter_if_another_is_free(lab):
    guest = boot(lab, "intel")
    device = Device(guest)
    device.configure(device.event("branches", abi.USER, period=100000), cpus=[1])
    device.map(1)
    device.start()
    [ours] = [select for select in INTEL_SELECTS if guests.read_msr(guest, 1, select) & 1 << 22]
    guest.run(f"{writing({ours: STORES_IN_BOTH_MODES})}; sleep 1")
    counter = 0xC1 + INTEL_SELECTS.index(ours)
    before = guests.read_msr(guest, 1, counter)
    device.take()
    guest.run("taskset 2 device-work shares 100")
    guests.assert_work(device.take(), 5 * 10**6)
    assert guests.read_msr(guest, 1, ours) == STORES_IN_BOTH_MODES
    assert guests.read_msr(guest, 1, counter) > before
    assert device.stats().disturbances == 1


def test_the_report_lists_the_gap_and_keeps_the_rate(lab):
    guest = boot(lab, "intel", with_programs=True)
    guest.run("taskset 2 device-work shares 9999999 &"
              "pmcd --stacks none -e instructions:u -C 1 --backend msr")

    def report_of(script):
        guest.run(f"pmcctl start; {script}; pmcctl stop")
        return guest.run("pmcctl report --run last --format json").json()

    # The two CPUs share one clock, so each run is long beside the daemon's reading of symbols at its start.
    undisturbed = report_of("sleep 1")
    # It meddles so often that the counters stand still for most of a second, whenever the audits fall.
    meddle = writing(MEDDLINGS["intel-stopped"])
    report = report_of(f"sleep 1; for round in $(seq 10); do {meddle}; sleep 0.1; done")
    [event] = report["events"]
    assert {gap["reason"] for gap in report["gaps"]} == {"another tool disturbed the counters"}
    in_gaps = sum(gap["seconds"] for gap in report["gaps"])
    assert in_gaps > 0.3 and event["active_seconds"] > 0.9
    lasted = datetime.fromisoformat(report["to"]) - datetime.fromisoformat(report["from"])
    assert in_gaps + event["active_seconds"] > lasted.total_seconds() - 0.01  # Times are rounded.
    # The meddler's processes take some of that clock too.
    assert event["per_second"] == approx(undisturbed["events"][0]["per_second"], rel=0.15)
    assert "another tool disturbed" in " ".join(guest.run("pmcctl report --run last").stdout.split())
