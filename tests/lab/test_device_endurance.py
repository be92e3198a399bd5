# SPDX-License-Identifier: GPL-2.0-or-later
"""The module under hotplug, suspend, sudden death and random calls."""

import pytest
from measuring import wait_for
from pmcdevice import abi, guests
from pmcdevice.client import Device, config_bytes, ioctl_request
from pmcdevice.guests import CPU_1, EVERY_BACKEND

# This PMU has a global enable that the kernel clears when a CPU comes up.
AMD_V2 = ("6.12", "amd-v2", "msr")


def boot(lab, backend, **machine):
    """The timer's weights are times, which are known only where an instruction takes a nanosecond."""
    return guests.boot(lab, exact=backend == "timer", **machine)


def running_device(guest, backend):
    device = Device(guest, backend)
    names = ["instructions"] if backend == "timer" else ["instructions", "branches"]
    device.configure(*(device.event(name, abi.USER, period=100000) for name in names),
                     flags=abi.WITH_VALUES)
    device.map()
    device.start()
    return device


def wait_until_set_up(device, cpu):
    """A kernel thread does that, a moment after the CPU has returned."""
    wait_for(lambda: device.stats(cpu).state & abi.ONLINE)


def assert_both_cpus_are_sampled(device):
    wait_until_set_up(device, 1)
    earlier = device.take()
    device.guest.run("taskset 1 device-work shares 200; taskset 2 device-work shares 200")
    samples = device.take()
    for cpu in range(2):
        own = [sample for sample in samples if (sample.cpu, sample.event) == (cpu, 0)]
        # The timer's weights include the time of its own interrupts.
        guests.assert_work(own, 2 * 10**7, allowance=0.1 if device.backend == "timer" else 0)
        totals = [sample.values[0] for sample in earlier + samples if sample.cpu == cpu]
        assert totals == sorted(totals)


@pytest.mark.parametrize("kernel, pmu, backend", [*EVERY_BACKEND, AMD_V2])
@pytest.mark.usual(pmu="amd-v2")
@pytest.mark.usual(pmu="intel", backend="kernel")
def test_cpus_go_offline_and_return(lab, kernel, pmu, backend):
    guest = boot(lab, backend, kernel=kernel, pmu=pmu)
    device = running_device(guest, backend)
    guest.run(f"device-work shares 9999999 & for round in 1 2 3; do echo 0 >{CPU_1}; echo 1 >{CPU_1}; "
              f"done; kill $!; echo 0 >{CPU_1}")
    offline = device.stats(1)
    device.select(0)
    assert offline.state == abi.STARTED
    assert bytes(device.stats(1).events[0]) == bytes(offline.events[0])
    guest.run(f"echo 1 >{CPU_1}")
    assert_both_cpus_are_sampled(device)


@pytest.mark.parametrize("backend", ["msr", "kernel", "timer"])
@pytest.mark.usual(backend="timer")
def test_a_cpu_that_was_offline_at_first_joins_in(lab, backend):
    guest = boot(lab, backend, pmu="intel-hybrid")
    guest.run(f"echo 0 >{CPU_1}")
    device = running_device(guest, backend)
    guest.run(f"echo 1 >{CPU_1}")
    assert_both_cpus_are_sampled(device)
    assert device.stats(1).core_type == 1


@pytest.mark.usual(kernel="6.12")
def test_a_lone_cpu_with_branch_records_goes_offline_and_returns(lab, kernel):
    """Its event alone needs perf's hooks in the scheduler, whose code is patched in and out."""
    guest = guests.boot(lab, kernel=kernel)
    device = Device(guest, "kernel")
    device.configure(device.event("instructions", abi.USER | abi.BRANCHES, period=10**6), cpus=[1])
    device.start()
    # Perf takes its hooks out a second after the last such event has gone.
    guest.run(f"echo 0 >{CPU_1}; sleep 2; echo 1 >{CPU_1}; sleep 2; echo 0 >{CPU_1}; echo 1 >{CPU_1}",
              timeout=120)
    wait_until_set_up(device, 1)
    before = device.stats(1).events[0].count
    guest.run("taskset 2 device-work shares 100")
    # The rest is the shells', and the device server's.
    assert 10**7 < device.stats(1).events[0].count - before < 1.2 * 10**7


@pytest.mark.parametrize("backend, flags", [("kernel", abi.BRANCHES), ("msr", 0)], ids=["kernel", "msr"])
@pytest.mark.usual(backend="kernel")
def test_sessions_come_and_go_amid_hotplug(lab, backend, flags):
    guest = guests.boot(lab)
    device = Device(guest, backend)
    guest.run(f"(until test -e /tmp/enough; do echo 0 >{CPU_1}; echo 1 >{CPU_1}; done; rm /tmp/enough) &")
    for _ in range(5):
        assert device.reasons()[backend] == abi.Reason.NONE
        device.configure(device.event("instructions", abi.USER | flags, period=10**6))
        device.start()
        assert device.stats().reason == 0
        device.reopen()
    guest.run("touch /tmp/enough; while test -e /tmp/enough; do sleep 0.1; done", timeout=120)


@pytest.mark.parametrize("kernel, pmu, backend", [*EVERY_BACKEND, AMD_V2])
@pytest.mark.usual(pmu="intel", backend="msr")
def test_sampling_resumes_after_suspend(lab, kernel, pmu, backend):
    guest = boot(lab, backend, kernel=kernel, pmu=pmu)
    device = running_device(guest, backend)
    before = device.stats(0)
    guests.suspend(guest, "processors")
    after = device.stats(0)
    assert after.time - before.time - (after.events[0].active_ns - before.events[0].active_ns) > 0.9e9
    assert_both_cpus_are_sampled(device)


def memory_in_use(guest):
    """Kibibytes of slab objects, vmalloc areas and per-CPU memory, once frees have settled."""
    return sum(map(int, guest.run(
        "sleep 1; echo 3 >/proc/sys/vm/drop_caches; for cache in /sys/kernel/slab/*/shrink; do "
        "echo 1 >$cache; done; awk '/^(VmallocUsed|Percpu):/ {print $2}' /proc/meminfo; "
        "awk '/^(kmalloc|perf_event)/ {sum += $2 * $4} END {print int(sum / 1024)}' /proc/slabinfo"
    ).stdout.split()))


@pytest.mark.parametrize("kernel, pmu", [("6.1", "amd"), ("6.12", "intel")])
@pytest.mark.thorough
def test_200_rounds_of_load_kill_and_unload_leak_nothing(lab, kernel, pmu):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
    device = Device(guest)
    start, stop = ioctl_request(abi.START), ioctl_request(abi.STOP)
    for index, device.backend in enumerate(abi.BACKENDS):
        config = config_bytes(device.backend, [device.event("cycles", frequency=997)], ring_bytes=1 << 16)
        guest.write(f"/tmp/serve{index}", f"exec device-server /tmp/round open "
                    f"'{ioctl_request(abi.CONFIGURE, config)}' 'map 0 65536' '{start}' '{stop}' '{start}'")
    device.close()
    rounds = ("for round in $(seq {}); do kill -9 $(sh /tmp/serve$((round % 3))); "
              "until rmmod pmcsample 2>/dev/null; do usleep 10000; done; insmod pmcsample.ko; done")
    guest.run(rounds.format(6))
    before = memory_in_use(guest)
    guest.run(rounds.format(200), timeout=3000)
    # The least that a session allocates at once, a CPU's state, would come to over 400 KiB.
    assert memory_in_use(guest) - before < 200


@pytest.mark.parametrize("kernel, pmu, seed", [
    ("6.12", "intel", 1), ("6.12", "amd-late", 2), ("6.1", "amd-v2", 3),
])
@pytest.mark.usual(pmu="amd-late")
def test_random_calls_get_errors_and_never_an_oops(lab, kernel, pmu, seed):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, watchdog=False)  # Or msr would refuse every session.
    guest.install_c(guests.PROGRAMS / "device-fuzz.c")
    outcomes = guest.run(f"(while sleep 0.3; do echo 0 >{CPU_1}; echo 1 >{CPU_1}; done) >/dev/null 2>&1 &"
                         f"device-fuzz {seed} 1200; kill $!").json()
    assert all(worked > 0 and failed > 0 for worked, failed in outcomes.values()), str(outcomes)
    guest.run("rmmod pmcsample")
