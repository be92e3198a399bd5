# SPDX-License-Identifier: GPL-2.0-or-later
"""The module under hotplug, suspend, floods, sudden death and random calls."""

import pytest
from pmcdevice import abi, guests
from pmcdevice.client import Device, config_bytes, ioctl_request
from pmcdevice.guests import CPU_1
from pytest import approx

# Each backend meets each kernel, and each vendor.
EVERY_BACKEND = [("6.12", "intel", "msr"), ("6.1", "amd", "msr"), ("6.1", "intel", "kernel"),
                 ("6.12", "amd", "kernel"), ("6.1", "intel", "timer"), ("6.12", "amd", "timer")]
# This PMU has a global enable that the kernel clears when a CPU comes up.
AMD_V2 = ("6.12", "amd-v2", "msr")


def scale(guest):
    """The debug kernel's interrupts are so slow that the usual period would be throttled."""
    return 10 if guest.kernel.debug else 1


def running_device(guest, backend):
    device = Device(guest, backend)
    names = ["instructions"] if backend == "timer" else ["instructions", "branches"]
    period = 10**6 if backend == "timer" else 50000 * scale(guest)
    device.configure(*(device.event(name, abi.USER, period=period) for name in names),
                     flags=abi.WITH_VALUES)
    device.map()
    device.start()
    return device


def assert_both_cpus_are_sampled(device):
    earlier = device.take()
    rounds = 100 * scale(device.guest)
    device.guest.run(f"taskset 1 device-work shares {rounds} & taskset 2 device-work shares {rounds}; wait")
    samples = device.take()
    for cpu in range(2):
        own = [sample for sample in samples if (sample.cpu, sample.event) == (cpu, 0)]
        found = guests.weights(own, "sixty", "thirty", "ten").total()
        assert found > 0 if device.backend == "timer" else found == approx(rounds * 10**5, rel=0.03)
        totals = [sample.values[0] for sample in earlier + samples if sample.cpu == cpu]
        assert totals == sorted(totals)


@pytest.mark.parametrize("kernel, pmu, backend", [*EVERY_BACKEND, AMD_V2])
def test_cpus_go_offline_and_return(lab, kernel, pmu, backend):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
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
def test_a_cpu_that_was_offline_at_first_joins_in(lab, backend):
    guest = guests.boot(lab, pmu="intel-hybrid")
    guest.run(f"echo 0 >{CPU_1}")
    device = running_device(guest, backend)
    guest.run(f"echo 1 >{CPU_1}")
    assert_both_cpus_are_sampled(device)
    assert device.stats(1).core_type == 1


@pytest.mark.parametrize("kernel, pmu, backend", [*EVERY_BACKEND, AMD_V2])
def test_sampling_resumes_after_suspend(lab, kernel, pmu, backend):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
    device = running_device(guest, backend)
    before = device.stats(0)
    guests.suspend(guest, "processors")
    after = device.stats(0)
    assert after.time - before.time - (after.events[0].active_ns - before.events[0].active_ns) > 0.9e9
    assert_both_cpus_are_sampled(device)


@pytest.mark.parametrize("kernel, pmu, backend", EVERY_BACKEND)
def test_a_period_of_one_is_throttled(lab, kernel, pmu, backend):
    """In exact mode time is instructions, so the work's duration is what sampling left to it."""
    guest = guests.boot(lab, kernel=kernel, pmu=pmu, exact=True)
    device = Device(guest, backend)
    device.configure(device.event("instructions", period=1), cpus=[0])
    device.start()
    guest.run("taskset 1 device-work shares 600")
    device.stop()
    [event] = device.stats().events
    # KASAN and lockdep slow the kernel's part of each interrupt, which the module cannot time.
    assert event.active_ns < (20 if guest.kernel.debug else 2) * 60 * 10**6
    assert event.taken < 2500 + event.active_ns / 10000
    assert event.throttles > 1 and 0 < event.throttled_ns < event.active_ns
    weighed = event.stored_weight + event.lost_weight + event.throttled_weight
    assert weighed == approx(event.count, rel=0.001)
    assert event.count > 60 * 10**6 or backend == "kernel"


@pytest.mark.parametrize("pmu, backend", [("intel", "msr"), ("amd-late", "msr"), ("amd", "kernel")])
def test_a_flood_of_slow_interrupts_leaves_the_machine_working(lab, pmu, backend):
    """By the real clock an emulated NMI is so slow that the limit on the rate is never reached."""
    guest = guests.boot(lab, pmu=pmu)
    device = Device(guest, backend)
    device.configure(device.event("cycles", period=1), device.event("branches", period=1),
                     device.event("instructions", abi.USER, period=10**6))
    device.start()
    guest.run("device-work shares 100")
    device.stop()
    cycles, branches, instructions = device.stats().events
    assert cycles.throttles > 0 and branches.throttles > 0
    assert instructions.stored_weight + instructions.lost_weight > 8 * 10**6


def test_perfs_own_throttling_is_reported_too(lab, kernel):
    guest = guests.boot(lab, kernel=kernel, exact=True)
    guest.run("sysctl kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate=1000")
    device = Device(guest, "kernel")
    device.configure(device.event("instructions", abi.USER, period=100000), cpus=[0])
    device.start()
    guest.run("taskset 1 device-work shares 1000")
    device.stop()
    [event] = device.stats().events
    assert event.throttles > 3 and event.throttled_ns > event.active_ns / 2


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
def test_random_calls_get_errors_and_never_an_oops(lab, kernel, pmu, seed):
    guest = guests.boot(lab, kernel=kernel, pmu=pmu)
    guest.install_c(guests.PROGRAMS / "device-fuzz.c")
    outcomes = guest.run(f"(while sleep 0.3; do echo 0 >{CPU_1}; echo 1 >{CPU_1}; done) >/dev/null 2>&1 &"
                         f"device-fuzz {seed} 1200; kill $!").json()
    # The threads race, so a call that needs several others to have worked may never work itself.
    assert all(failed > 0 for _, failed in outcomes.values()), outcomes
    assert outcomes["configure"][0] > 0 and sum(worked == 0 for worked, _ in outcomes.values()) <= 3, outcomes
    guest.run("rmmod pmcsample")
