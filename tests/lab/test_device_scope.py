# SPDX-License-Identifier: GPL-2.0-or-later
"""Filters, and what a sample says about the context that it interrupted."""

import errno
from collections import defaultdict

import pytest
from measuring import wait_for
from pmcdevice import abi, guests
from pmcdevice.abi import Context
from pmcdevice.client import Device
from pytest import approx

BACKENDS = ["msr", "kernel", "timer"]


def kernel_function_at(guest, module):
    symbols = [line.split() for line in guest.run(f"grep -F '[{module}]' /proc/kallsyms").stdout.splitlines()]
    starts = sorted((int(symbol[0], 16), symbol[2]) for symbol in symbols if symbol[1] in "tT")
    return lambda pc: next((name for start, name in reversed(starts) if 0 <= pc - start < 64), "")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.usual(kernel="6.12", backend="msr")
def test_kernel_contexts_are_told_apart(lab, kernel, backend):
    guest = guests.boot(lab, kernel=kernel, exact=True)
    guest.install_module(guests.PROGRAMS / "contexts.c")
    device = Device(guest, backend)
    assert device.caps().flags & abi.PREEMPT_TRACKED
    device.configure(device.event("cycles", abi.KERNEL, period=200000))
    device.map()
    samples = device.sample("insmod contexts.ko")
    function_at = kernel_function_at(guest, "contexts")
    seen = defaultdict(set)
    for sample in samples:
        if function_at(sample.pc).startswith("spin_"):
            seen[function_at(sample.pc)].add((sample.context, sample.flags))
    expected = {
        "spin_in_task": {(Context.TASK, 0)},
        "spin_without_preemption": {(Context.TASK, abi.PREEMPT_OFF)},
        "spin_in_softirq": {(Context.SOFTIRQ, abi.PREEMPT_OFF)},
    }
    if backend != "timer":
        expected["spin_without_interrupts"] = {(Context.TASK, abi.IRQS_OFF)}
        expected["spin_in_hardirq"] = {(Context.HARDIRQ, abi.IRQS_OFF)}
    assert seen == expected
    assert {sample.mode for sample in samples} == {abi.Mode.KERNEL}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.thorough
def test_a_kvm_guests_time_is_tagged(lab, backend):
    guest = guests.boot(lab, pmu="amd", exact=True)
    if not guest.kernel.has_module("kvm-amd"):
        pytest.skip("this kernel has no KVM")
    guest.modprobe("kvm-amd")
    guest.install_c(guests.PROGRAMS.parent / "kvm_spin.c")
    device = Device(guest, backend)
    device.configure(device.event("instructions", period=200000))
    device.map()
    inside = [s for s in device.sample("kvm_spin 20000000") if s.mode == abi.Mode.GUEST]
    # The host's own work around each exit may pass for the guest's.
    assert sum(sample.weight for sample in inside) == approx(40e6, rel=0.1)
    assert {sample.pc for sample in inside} == {0}


@pytest.mark.thorough
def test_guests_are_left_out_where_kvm_hands_them_the_pmu(lab):
    """These kernels have no mediated PMU, so a file stands in for KVM's parameter."""
    guest = guests.boot(lab, with_programs=True, pmu="amd", exact=True, watchdog=False)
    if not guest.kernel.has_module("kvm-amd"):
        pytest.skip("this kernel has no KVM")
    guest.modprobe("kvm-amd")
    guest.install_c(guests.PROGRAMS.parent / "kvm_spin.c")

    def record():
        guest.run("pmcctl record -a -e instructions -c 200000 --stacks none -- kvm_spin 20000000")
        report = guest.run("pmcctl report --run last --by mode --format json").json()
        return report["runs"][0]["backend"], {row["mode"] for row in report["events"][0]["rows"]}

    assert record() == ("msr", {"user", "kernel", "guest"})
    guest.run("cd /sys/module/kvm_amd; mount -t tmpfs mock parameters;"
              "echo Y >parameters/enable_mediated_pmu")
    assert record() == ("kernel", {"user", "kernel"})


@pytest.mark.parametrize("kernel, backend", [("6.12", "msr"), ("6.1", "kernel"), ("6.1", "timer")])
@pytest.mark.usual(backend="timer")
def test_process_and_cgroup_filters_select_samples(lab, kernel, backend):
    guest = guests.boot(lab, kernel=kernel)
    guest.run("cd /sys/fs/cgroup; mkdir -p wanted/inner other")
    wanted, inner = map(int, guest.run("cd /sys/fs/cgroup; stat -c %i wanted wanted/inner").stdout.split())
    pids = {}
    for name, cgroup in [("a", "wanted"), ("b", "wanted/inner"), ("c", "other")]:
        pids[name] = int(guest.run(f"device-work shares 9999999 >/dev/null 2>&1 &"
                                   f"echo $! | tee /sys/fs/cgroup/{cgroup}/cgroup.procs").stdout)
    device = Device(guest, backend)
    strangers = range(40000, 40000 + 1022)
    for options, expected in [
        ({"tgids": [pids["c"], *strangers, pids["a"]]}, "ac"),
        ({"cgroup_id": wanted}, "ab"),
        ({"cgroup_id": wanted, "tgids": [pids["b"], pids["c"]]}, "b"),
    ]:
        device.reopen()
        device.configure(device.event("cycles", frequency=997), **options)
        device.map()
        samples, chosen = [], {pids[name] for name in expected}

        def all_have_run():
            samples.extend(device.sample("sleep 0.2"))
            return {sample.pid for sample in samples} >= chosen and device.stats().events[0].filtered

        wait_for(all_have_run, tries=100)
        assert {sample.pid for sample in samples} == chosen
        stats = device.stats()
        assert stats.overflows == len(samples) + stats.events[0].filtered > len(samples)
    assert {sample.cgroup_id for sample in samples} == {inner}


def test_cpu_mask_leaves_other_cpus_alone(lab):
    device = Device(guests.boot(lab))
    device.configure(device.event("instructions", abi.USER, period=50000), cpus=[1, 200])
    device.map(1)
    samples = device.sample("taskset 1 device-work shares 100; taskset 2 device-work shares 50")
    guests.assert_work(samples, 5 * 10**6)
    assert {sample.cpu for sample in samples} == {1}
    for call in (lambda: device.map(0), lambda: device.stats(0), lambda: device.stats(200)):
        with pytest.raises(OSError) as failure:
            call()
        assert failure.value.errno == errno.ENXIO
