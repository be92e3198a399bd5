# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf source on hosts that are not set up as a developer's machine is."""

import re
from collections import Counter
from pathlib import Path

import bounds
import pytest
from bounds import MS
from measuring import PROGRAMS, RATIOS_TURN, by_name, report, totals
from pmclab import programs
from pytest import approx

SPIN = Path(__file__).parents[1] / "system/names/spin.c"  # `spin MS` spends that CPU time in a().
RECORD = "pmcctl record --source perf -o /tmp/p"
FLAT = f"{RECORD} --stacks none"
STORE = "--dir /tmp/p"


def limit_rate(rate):
    """The kernel takes a limit only while it may lower it by itself. Then it is kept from doing so."""
    return (f"sysctl kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate={rate}"
            " kernel.perf_cpu_time_max_percent=0")


def boot(lab, rate=100000, watchdog=0, **choices):
    """While the watchdog counts, emulation is slow. So it is on only where it competes for counters."""
    guest = lab.boot(exact=True, with_module=False, **choices)
    guest.install_c(SPIN)
    # No test needs the kernel's names, and reading them takes seconds of emulation.
    guest.run(f"{limit_rate(rate)} kernel.nmi_watchdog={watchdog} kernel.kptr_restrict=2")
    return guest


def long_enough(guest, ms):
    """On the debug kernel a short spin's samples are off by a few, perf's too, as the recorder is busier."""
    return 6 * ms if guest.kernel.debug else ms


def spent(ms, frequency=997):
    """The bound for a spin of this length, which overruns by a turn and reads its clock in the kernel."""
    return bounds.total(ms, 1000 / frequency, stretches=2, allowance=0.05)


def first_event(guest, flags=""):
    return report(guest, f"{STORE} {flags}")["events"][0]


def ms_by(guest, key, flags=""):
    return Counter({name: total / MS for name, total in totals(guest, key, f"{STORE} {flags}").items()})


def test_counters_without_an_interrupt_give_way_to_the_clock(lab):
    guest = boot(lab, watchdog=1, pmu="intel-drops-nmis")
    guest.install_c(PROGRAMS / "ratios.c")
    said = guest.run(f"{FLAT} -e cycles,instructions -- spin 100").stderr
    assert "cycles and instructions: this machine's counters raise no overflow interrupt" in said
    assert list(by_name(report(guest, STORE)["events"])) == ["cpu-clock"]
    assert ms_by(guest, "function")["a"] == spent(100)

    counted = guest.run("pmcctl stat -e instructions:u --format json -o stat -- ratios 1 1000000; cat stat")
    assert counted.json()["events"][0]["total"] == approx(RATIOS_TURN["instructions"] * 1e6, rel=0.02)


def mount_overlay(guest):
    if not guest.kernel.has_module("overlay"):
        pytest.skip("this kernel has no overlayfs")
    guest.modprobe("overlay")
    guest.run("mkdir up work top; mount -t overlay none -o lowerdir=low,upperdir=up,workdir=work top")


@pytest.mark.every_case
def test_files_that_overlayfs_copies_up(lab, kernel):
    guest = boot(lab, kernel=kernel)
    guest.install_c(PROGRAMS / "late_library.c")
    for name in "ab":
        guest.put(programs.compile_c([SPIN], [f"-DHOT={name}"]), f"{name}.exe")
        guest.put(programs.compile_c([SPIN], [f"-DHOT={name}", "-shared", "-fPIC"]), f"{name}.so")
    # Files of this size are read only once they are sampled.
    guest.run("truncate -s 2M a.so b.so")
    guest.run("mkdir low; cp a.exe low/touched; cp a.exe low/rewritten; cp a.so low/lib.so")
    mount_overlay(guest)
    guest.run(f"""
        chmod 700 top/touched; cat b.exe >top/rewritten; sleep 0.1
        {FLAT} -e cpu-clock -- sh -ec 'top/touched 60; top/rewritten 60'""")
    assert ms_by(guest, "function", "--module touched")["a"] == spent(60)
    assert ms_by(guest, "function", "--module rewritten")["b"] == spent(60)

    # The process goes on running the lower file, which no path leads to any more.
    guest.run(f"""
        rm -r /tmp/p
        {FLAT} -e cpu-clock -- late_library top/lib.so 'sleep 0.01; cat b.so >top/lib.so' 60""")
    in_library = ms_by(guest, "function", "--module lib.so")
    assert in_library.total() == spent(60) and "b" not in in_library


@pytest.mark.parametrize("v2", ["with-v2", "without-v2"])
@pytest.mark.usual(kernel="6.1", v2="with-v2")
def test_containers_keep_their_names_with_cgroup_v1(lab, kernel, v2):
    guest = boot(lab, kernel=kernel)
    container = "docker/" + "c0ffee" * 10 + "c0de"
    guest.write(f"/var/lib/docker/containers/{container[7:]}/config.v2.json", '{"Name": "/web"}')
    guest.write("within", '#!/bin/sh\necho $$ >$1/cgroup.procs; shift; exec "$@"', 0o755)
    # The cgroups of v2 take the numbers that those of v1 have too.
    guest.run("cd /sys/fs/cgroup; mkdir one.service two.service three.service four.service")
    services = "/sys/fs/cgroup" if v2 == "with-v2" else "systemd"
    guest.run(f"""
        mkdir perf systemd
        mount -t cgroup -o perf_event none perf; mount -t cgroup -o none,name=systemd none systemd
        mkdir -p perf/{container} {services}/db.service
        [ {v2} = with-v2 ] || umount /sys/fs/cgroup""")
    web, late, db = (long_enough(guest, ms) for ms in (40, 60, 100))
    guest.write("work", f"""
        ./within perf/{container} spin {web}
        mkdir perf/lxc.payload.late; ./within perf/lxc.payload.late spin {late}; rmdir perf/lxc.payload.late
        ./within {services}/db.service spin {db}""")
    guest.run(f"{FLAT} -a -e cpu-clock -- sh -e work")
    expected = {"web": spent(web), "late": spent(late), "db.service": spent(db)}
    assert ms_by(guest, "container", "--function a") == expected

    guest.run(f"""
        rm -r /tmp/p
        {FLAT} --cgroup /docker -e cpu-clock -- sh -ec './within perf/{container} spin {web}; spin 20'""")
    assert ms_by(guest, "container", "--function a") == {"web": spent(web)}


@pytest.mark.usual(kernel="6.12")
def test_the_default_frequency_keeps_below_a_low_limit(lab, kernel):
    guest = boot(lab, rate=750, kernel=kernel)
    said = guest.run(f"{FLAT} -e cpu-clock,cycles -- spin 150").stderr
    assert "lowered from 997 to 375 Hz" in said and "perf_event_max_sample_rate is 750" in said
    clock = first_event(guest, "--function a")
    assert (clock["frequency"], clock["throttled_seconds"]) == (375, 0)
    assert clock["samples"] * 1000 / 375 == spent(150, 375)

    refused = guest.run(f"{FLAT} -F 997 -- true", check=False)
    assert refused.status == 1 and "the kernel allows 750 samples a second" in refused.stderr


@pytest.mark.usual(kernel="6.1")
def test_the_default_frequency_follows_a_limit_that_falls(lab, kernel):
    guest = boot(lab, kernel=kernel)
    guest.run(f"""
        pmcd --stacks none --start --source perf -e cpu-clock,cycles {STORE}
        {limit_rate(750)}
        taskset -c 1 spin 60
        echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online
        sleep 0.2; pmcctl mark later {STORE}
        taskset -c 0 spin 70; taskset -c 1 spin 70; pmcctl stop {STORE}""")
    events = by_name(report(guest, f"{STORE} --since mark:later --function a")["events"])
    assert [event["frequency"] for event in events.values()] == [375, 375]
    assert events["cpu-clock"]["samples"] * 1000 / 375 == spent(140, 375)
    assert ms_by(guest, "function")["a"] == spent(200, 375)


def boot_for_rates(lab, rate, kernel, paranoid):
    """With one CPU, since exact CPUs take turns on one clock, which makes a thread's rate leap. Run
    `ratios` as the user: as root it takes a real-time priority, and the rings are not drained."""
    guest = boot(lab, rate=rate, watchdog=1, kernel=kernel, cpus=1)
    guest.install_c(PROGRAMS / "ratios.c")
    guest.run(f"sysctl kernel.perf_event_paranoid={paranoid}")
    return guest


@pytest.mark.parametrize("kernel, scope, paranoid", [("6.1", "", 1), ("6.12", "", 0), ("6.12", "-a", 0)])
@pytest.mark.usual(scope="-a")
def test_a_throttled_event_keeps_its_total(lab, kernel, scope, paranoid):
    """The limit is two samples a tick, of 13 or 20. The bursts are shorter than a tick."""
    guest = boot_for_rates(lab, 500, kernel, paranoid)
    for rounds, turns, pace in [(1, 4_000_000, 0), (60, 70_000, 9_700)]:
        said = guest.run(f"""
            rm -rf /tmp/p
            {FLAT} {scope} -e instructions/period=300007/u,cpu-clock/period=200003/ -- \\
                perf stat -x, -e task-clock ratios {rounds} {turns} {pace} 2>&1""", user=True).stdout
        expected = {"instructions:u": rounds * turns * RATIOS_TURN["instructions"],
                    "cpu-clock": float(re.search(r"([\d.]+),msec", said)[1]) * MS}
        events = by_name(report(guest, f"{STORE} --process ratios")["events"])
        assert all(event["throttled_seconds"] > 0 for event in events.values())
        # What passes while perf throttles an event is estimated from the time.
        assert {name: event["total"] for name, event in events.items()} == approx(expected, rel=0.15)


@pytest.mark.usual(kernel="6.1")
def test_a_period_shorter_than_its_interrupt_keeps_its_total(lab, kernel):
    guest = boot_for_rates(lab, 2000, kernel, paranoid=2)
    turns = 24_000_000
    guest.run(f"{FLAT} -e instructions:u -c 2003 -- ratios 1 {turns}", user=True)
    assert first_event(guest)["total"] == approx(turns * RATIOS_TURN["instructions"], rel=0.15)


def test_root_without_cap_ipc_lock_loses_no_samples(lab):
    guest = boot(lab)
    guest.install_c(PROGRAMS / "without_ipc_lock.c")
    ms = long_enough(guest, 50)
    spins = f"taskset -c 0 spin {ms}; taskset -c 1 spin {ms}"
    # The second limit is enough for one ring of 8 MiB, and little else. The padding makes stacks deep.
    for kib in (64, 7730):
        guest.run(f"""
            export PADDING={"x" * 32768}
            rm -rf /tmp/p; ulimit -l {kib}
            without_ipc_lock {RECORD} -e cpu-clock -- sh -c '{spins}'""")
        assert first_event(guest)["lost"] == 0
        assert ms_by(guest, "cpu", "--function a") == {0: spent(ms), 1: spent(ms)}


def test_a_process_with_thousands_of_threads(lab):
    guest = boot(lab, memory_mib=2048)  # The kernel limits threads by its memory.
    guest.install_c(PROGRAMS / "crowd.c")
    pid = int(guest.run("""
        cd /tmp; crowd 2000 60 >/dev/null &
        until [ -e ready ]; do sleep 0.1; [ -e /proc/$!/exe ]; done; echo $!""", user=True).stdout)
    record = f"ulimit -n 1024; {FLAT} -e cpu-clock,cycles -p {pid} --"
    guest.run("sysctl kernel.perf_event_paranoid=1")
    refused = guest.run(f"{record} true", user=True, check=False)
    assert refused.status == 1 and "following 2002 threads on 2 CPUs" in refused.stderr

    guest.run(f"{record} sh -c 'kill -USR1 {pid}; spin 30; until [ -e /tmp/done ]; do sleep 0.1; done'")
    found = ms_by(guest, "function")
    assert (found["in_thread"], found["in_child"]) == (spent(60), spent(60))
    assert set(ms_by(guest, "process")) == {"crowd"}


@pytest.mark.thorough
def test_guests_are_left_out_where_kvm_hands_them_the_pmu(lab):
    guest = boot(lab, pmu="amd")
    if not guest.kernel.has_module("kvm-amd"):
        pytest.skip("this kernel has no KVM")
    guest.modprobe("kvm-amd")
    guest.install_c(PROGRAMS / "kvm_spin.c")
    turns = 10_000_000  # Of two instructions.
    count = f"pmcctl stat -e instructions --format json -o stat -- kvm_spin {turns}; cat stat"
    with_guest = guest.run(count).json()["events"][0]["total"]
    # The lab's kernels have no mediated PMU, so only its parameter is made up.
    guest.run("""
        cd /sys/module/kvm_amd; mount -t tmpfs none parameters
        echo Y >parameters/enable_mediated_pmu""")
    assert with_guest - guest.run(count).json()["events"][0]["total"] == approx(2 * turns, rel=0.1)
    guest.run(f"{FLAT} -e ibs-op -- true")  # IBS refuses to leave guests out.
