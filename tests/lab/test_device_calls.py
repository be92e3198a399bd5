# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's system calls: who may make them, and how they refuse bad arguments."""

import errno
import struct
from ctypes import sizeof

import pytest
from pmcdevice import abi, guests
from pmcdevice.abi import Reason
from pmcdevice.client import Device, Refused, ioctl_request


def errno_of(call, *arguments, **options):
    with pytest.raises(OSError) as failure:
        call(*arguments, **options)
    return failure.value.errno


def refusal(device, *events, **options):
    with pytest.raises(Refused) as failure:
        device.configure(*events, **options)
    return failure.value.errno, failure.value.reason, failure.value.bad_event


@pytest.mark.parametrize("pmu, kind, general, fixed", [
    ("intel", 1, 0xF, 0b111), ("amd-legacy", 2, 0xF, 0), ("amd", 3, 0x3F, 0), ("amd-v2", 4, 0x3F, 0),
])
@pytest.mark.usual(pmu="amd-legacy")
def test_capabilities_describe_the_pmu(lab, pmu, kind, general, fixed):
    device = Device(guests.boot(lab, pmu=pmu))
    caps = device.caps()
    core = caps.cores[0]
    assert (caps.pmu, caps.cpu_limit, caps.size) == (kind, 2, sizeof(abi.Caps))
    assert (core.cpus, core.general_mask, core.fixed_mask, core.general_width) == (2, general, fixed, 48)
    assert [backend.reason for backend in caps.backends] == [0] * 3 + [Reason.NO_BACKEND] * 5
    device.configure(device.event("cycles", frequency=997))
    assert bytes(device.caps()) == bytes(caps)


def test_structures_may_be_shorter_or_longer(lab):
    device = Device(guests.boot(lab))
    assert struct.unpack("IHHQ", device.ioctl(abi.VERSION, struct.pack("I12x", 16))) == (8, 1, 6, 0)
    assert errno_of(device.ioctl, abi.VERSION, struct.pack("I4xQ", 16, 1)) == errno.E2BIG
    assert errno_of(device.ioctl, abi.VERSION, struct.pack("I4x", 4)) == errno.EINVAL
    assert errno_of(device.ioctl, abi.VERSION, struct.pack("I4x", 2**31)) == errno.E2BIG
    assert errno_of(device.ioctl, abi.VERSION) == errno.EFAULT
    assert errno_of(device.ioctl, abi.VERSION + 99) == errno.ENOTTY
    short = device.ioctl(abi.CAPS, struct.pack("I8xI", 12, 0xABCD))
    assert struct.unpack("I4xII", short) == (12, 2, 0xABCD)


def test_calls_come_in_order(lab):
    device = Device(guests.boot(lab))
    for call in (device.start, device.stop, device.stats, lambda: device.select(0),
                 lambda: device.call("read 100"), lambda: device.call("map 0 65536")):
        assert errno_of(call) == errno.ENODATA
    event = device.event("cycles", frequency=997, groups=0b101)
    device.configure(event)
    assert errno_of(device.configure, event) == errno.EALREADY
    assert errno_of(device.caps) == errno.EBUSY
    assert errno_of(device.call, f"map 0 {device.ring_bytes // 2}") == errno.EINVAL
    assert errno_of(device.call, f"ioctl {abi.START} 1") == errno.EINVAL
    assert [errno_of(device.select, group) for group in (1, 64)] == [errno.EINVAL] * 2
    device.select(2)
    for _ in range(2):
        device.start()
        assert (device.stats().state, device.stats().group) == (abi.STARTED | abi.ONLINE, 2)
    device.stop()
    stopped = bytes(device.stats().events[0])
    device.stop()
    assert bytes(device.stats().events[0]) == stopped and device.stats().state == abi.ONLINE


def test_bad_configurations_are_refused_with_their_reason(lab):
    device = Device(guests.boot(lab))
    good = device.event("cycles", frequency=997)
    for options, reason in [
        ({"flags": abi.HOST_ONLY}, Reason.NEEDS_DRIVER),
        ({"flags": 4}, Reason.BAD_CONFIG), ({"reserved": 1}, Reason.BAD_CONFIG),
        ({"event_count": 0}, Reason.BAD_CONFIG), ({"event_count": 65}, Reason.BAD_CONFIG),
        ({"event_size": 8}, Reason.BAD_CONFIG), ({"ring_bytes": 100000}, Reason.BAD_CONFIG),
        ({"ring_bytes": 4096}, Reason.BAD_CONFIG), ({"wakeup_bytes": 2**19}, Reason.BAD_CONFIG),
        ({"ring_bytes": 2**26}, Reason.NO_MEMORY), ({"cpus": [77]}, Reason.BAD_FILTER),
        ({"tgid_count": 1025}, Reason.BAD_FILTER),
    ]:
        assert refusal(device, good, **options)[1:] == (reason, abi.NO_EVENT), options
    for bad in [
        device.event("cycles"), device.event("cycles", frequency=1, period=1),
        device.event("cycles", frequency=100001), device.event("cycles", period=2**46 + 1),
        device.event("cycles", 0, period=9), device.event("cycles", 65, period=9),
        device.event("cycles", period=9, groups=0), device.event("cycles", period=9, reserved=1),
        device.event("cycles", abi.USER | abi.COUNT_ONLY, period=9),
        device.event("cycles", abi.USER | abi.COUNT_ONLY | abi.BRANCHES),
        device.event("cycles", abi.USER | abi.EXACT_PERIOD, frequency=9),
    ]:
        assert refusal(device, good, bad) == (errno.EINVAL, Reason.BAD_EVENT, 1)
    nowhere = abi.Event(abi.USER, period=9, groups=1)
    assert refusal(device, good, nowhere) == (errno.EOPNOTSUPP, Reason.UNSUPPORTED_EVENT, 1)
    device.backend = "timer"
    assert refusal(device, good, good)[1] == Reason.BAD_CONFIG
    device.configure(good)


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.parametrize("pmu, offered", [("intel", 0xFF84FFFF), ("amd", 0xFFF84FFFF)])
@pytest.mark.usual(pmu="intel", backend="msr")
@pytest.mark.usual(pmu="amd", backend="kernel")
def test_raw_encodings_cannot_set_other_bits(lab, pmu, offered, backend):
    device = Device(guests.boot(lab, pmu=pmu), backend)
    assert device.caps().select_mask == offered
    event = device.event("loads", period=100000)
    for bit in (bit for bit in (*range(16, 24), 32, 33, 36, 40, 41, 63) if not offered >> bit & 1):
        event.encodings[0].config = 0xC0 | 1 << bit
        assert refusal(device, event) == (errno.EINVAL, Reason.BAD_ENCODING, 0)
    event.encodings[0].config = offered
    device.configure(event)
    device.start()


def test_kernel_backend_takes_only_the_core_pmu(lab):
    device = Device(guests.boot(lab), "kernel")
    event = device.event("cycles", abi.USER | abi.KERNEL | abi.COUNT_ONLY)
    for name in ("software", "breakpoint") + ("tracepoint", "kprobe") * (not device.guest.kernel.debug):
        event.encodings[0].perf_type = int(device.guest.read(f"/sys/bus/event_source/devices/{name}/type"))
        assert refusal(device, event)[1] in (Reason.BAD_ENCODING, Reason.UNSUPPORTED_EVENT)
    event.encodings[0].perf_type, event.encodings[0].config = 0, 99
    assert refusal(device, event) == (errno.EOPNOTSUPP, Reason.UNSUPPORTED_EVENT, 0)


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(backend="msr")
def test_every_group_must_fit(lab, backend):
    device = Device(guests.boot(lab, watchdog=False), backend)
    four = [device.event("loads", period=10**6, groups=abi.EVERY_GROUP)] * 4
    fixed = [device.event(name, period=10**6, groups=0b10) for name in ("cycles", "instructions")]
    extra = device.event("stores", period=10**6, groups=1 << 40)
    assert refusal(device, *four, *fixed, extra) == (errno.ENOSPC, Reason.NO_COUNTER, 6)
    device.configure(*four, *fixed)


def test_counters_are_reassigned_to_make_room(lab):
    device = Device(guests.boot(lab))
    events = [device.event("branches", abi.USER | abi.COUNT_ONLY) for _ in range(4)]
    for event, mask in zip(events, [0b1100, 0b0110, 0b0011, 0b1000]):
        event.encodings[0].general_mask = mask
    device.configure(*events)
    device.map()
    device.sample("device-work shares 100")
    counts = {event.count for event in device.stats().events}
    assert len(counts) == 1 and 5e6 < counts.pop() < 6e6


def test_amd_pairs_take_two_counters(lab):
    guest = guests.boot(lab, pmu="amd")
    guest.modprobe("msr")
    device = Device(guest)
    single, pair = (device.event("branches", abi.USER, period=10**6) for _ in range(2))
    pair.encodings[0].flags |= abi.PAIRED
    pair.encodings[0].config = 0xFF03
    assert refusal(device, single, pair, pair, pair)[1] == Reason.NO_COUNTER
    device.configure(single, single, single, single, pair)
    device.start()
    selects = [guests.read_msr(guest, 0, 0xC0010200 + 2 * counter) for counter in range(6)]
    assert sorted(selects) == sorted([0x5100C2] * 4 + [0x51FF03, 0xF004000FF])
    assert selects.index(0x51FF03) in (0, 2, 4)
    assert selects.index(0xF004000FF) == selects.index(0x51FF03) + 1


def test_there_is_one_owner_until_its_last_mapping_goes(lab):
    guest = guests.boot(lab)
    first = Device(guest)
    first.configure(first.event("cycles", frequency=997))
    first.map()
    assert errno_of(Device, guest, name="second") == errno.EBUSY
    first.call("close")
    assert errno_of(first.call, "open") == errno.EBUSY
    assert guest.run("rmmod pmcsample", check=False).status != 0
    first.call("unmap")
    guest.run("rmmod pmcsample")


@pytest.mark.usual(kernel="6.12")
def test_unprivileged_callers_are_refused(lab, kernel):
    guest = guests.boot(lab, kernel=kernel)
    assert errno_of(Device, guest, name="first", user=True) == errno.EACCES
    guest.run("chmod 666 /dev/pmcsample")
    assert errno_of(Device, guest, name="second", user=True) == errno.EPERM


@pytest.mark.usual(kernel="6.12")
def test_lockdown_is_obeyed_as_perf_obeys_it(lab, kernel):
    guest = guests.boot(lab, kernel=kernel)
    guest.run("echo integrity >/sys/kernel/security/lockdown")
    device = Device(guest)
    event = device.event("cycles", frequency=997)
    device.configure(event)
    device.start()
    guest.run("echo confidentiality >/sys/kernel/security/lockdown")
    device.stop()
    assert errno_of(device.start) == errno.EPERM
    assert device.try_call(ioctl_request(abi.CONFIGURE, bytes(80)))[0] == -errno.EPERM
    assert errno_of(device.reopen) == errno.EPERM
