# SPDX-License-Identifier: GPL-2.0-or-later
"""The msr backend claims its own NMIs, late ones too, and no others."""

import bounds
import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device

PRESSES = 60


def device_in_debt(lab, pmu, modes, events=2):
    """Its events always overflow together, so each NMI leaves it unsure whether another will follow."""
    guest = guests.boot(lab, pmu=pmu, exact=True)
    guest.install_module(guests.PROGRAMS / "nmi_witness.c")
    guest.run("insmod nmi_witness.ko")
    device = Device(guest)
    device.configure(*[device.event("branches", modes | abi.EXACT_PERIOD, period=200003)] * events)
    device.map()
    return device


def unclaimed(device):
    return int(device.guest.read("/sys/module/nmi_witness/parameters/unclaimed"))


@pytest.mark.parametrize("pmu", ["intel", "amd", "amd-v2", "amd-late"])
@pytest.mark.parametrize("events", [2, 3])
@pytest.mark.usual(pmu="amd-v2", events=3)
@pytest.mark.usual(pmu="intel", events=2)
def test_every_other_nmi_gets_through(lab, pmu, events):
    device = device_in_debt(lab, pmu, abi.USER, events)
    assert len(device.sample(f"taskset 1 device-work nmis {PRESSES}")) > 2 * events * PRESSES
    assert unclaimed(device) == PRESSES


@pytest.mark.parametrize("pmu", ["intel", "amd-late"])
@pytest.mark.usual(pmu="amd-late")
def test_the_button_works_in_a_hang(lab, pmu):
    device = device_in_debt(lab, pmu, abi.KERNEL)
    device.guest.install_module(guests.PROGRAMS / "hang.c")
    samples = device.sample("taskset 1 insmod hang.ko")
    assert sum(bool(sample.flags & abi.IRQS_OFF) for sample in samples) > 4 * PRESSES
    # An overflow comes every 400 microseconds, so an eighth of the presses fall within a lag.
    assert 0 <= PRESSES - unclaimed(device) <= (bounds.most(PRESSES, 1 / 8) if "amd" in pmu else 0)


def test_late_nmis_are_all_claimed(lab):
    """Overflows close together, and stops just after one. The lab fails on any unknown NMI."""
    guest = guests.boot(lab, pmu="amd-late")
    guest.run("device-work shares 9999999 >/dev/null 2>&1 &")
    device = Device(guest)
    late = 0
    for _ in range(4):
        device.configure(*(device.event(name, period=30000, groups=groups) for name, groups in
                           [("cycles", 3), ("instructions", 1), ("branches", 2), ("cycles", 1)]))
        device.start()
        device.call("rotate 2 500")
        guest.run("sleep 0.2")
        late += device.stats().late_interrupts
        device.reopen()
    assert late > 0
