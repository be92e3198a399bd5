# SPDX-License-Identifier: GPL-2.0-or-later
"""What an operator sees through pmcd and pmcctl when the machine misbehaves."""

import re

import bounds
import pytest
from measuring import wait_for
from pmcdevice import guests
from pytest import approx

SOURCES = [("intel", "--backend msr"), ("amd", "--backend msr"), ("intel", "--backend kernel"),
           ("intel", "--backend timer"), ("intel", "--source perf"), ("amd", "--source perf")]
ON_BOTH_CPUS = "taskset 1 device-work shares 100 & taskset 2 device-work shares 100; wait"


def boot(lab, source="", **machine):
    return guests.boot(lab, with_programs=True, watchdog="msr" not in source, **machine)


def status(guest):
    return guest.run("pmcctl status --format json").json()


def first_event(guest, flags=""):
    return guest.run(f"pmcctl report --format json --limit 0 {flags}").json()["events"][0]


def latest_report(guest):
    return " ".join(guest.read("/var/lib/pmcd/reports/latest.txt").decode().split())


def totals_by_cpu(guest, function):
    rows = first_event(guest, f"--function {function} --by cpu")["rows"]
    return {int(row["cpu"]): row["total"] for row in rows}


def unplug_and_return(guest):
    guest.run(f"for round in 1 2 3; do echo 0 >{guests.CPU_1}; echo 1 >{guests.CPU_1}; done")


def suspend(guest):
    guests.suspend(guest, "core")


@pytest.mark.parametrize("upset", [unplug_and_return, suspend])
@pytest.mark.parametrize("pmu, source", SOURCES)
@pytest.mark.usual(pmu="intel", source="--source perf", upset=unplug_and_return)
def test_every_cpu_is_sampled_and_named_afterwards(lab, pmu, source, upset):
    guest = boot(lab, source, pmu=pmu)
    guest.stop_perfs_throttle()  # It would have weights estimated by the clock.
    timer = "timer" in source
    event = "-e cpu-clock" if timer else "-e instructions:u -c 100003"
    guest.run(f"pmcd --stacks none --start {source} {event}")
    upset(guest)

    def both_are_named():
        guest.run(f"{ON_BOTH_CPUS}; pmcctl mark latest")
        return {row["cpu"] for row in first_event(guest, "--by cpu,function")["rows"]
                if row["function"] == "sixty"} == {0, 1}

    # The perf source has to notice a CPU's return, and so has the watch on new processes.
    wait_for(both_are_named, tries=10)
    if timer:
        return  # By the real clock the work takes no known time. test_device_endurance.py has its totals.
    guest.run(f"pmcctl mark ready; {ON_BOTH_CPUS}; pmcctl stop")
    rows = first_event(guest, "--since mark:ready --module device-work --by cpu")["rows"]
    assert len(rows) == 2
    for row in rows:
        # The throttle may lengthen the periods, and the program's start takes some instructions.
        assert row["total"] == bounds.total(10**7, row["total"] / row["samples"], 4, allowance=0.01)


@pytest.mark.parametrize("pmu, source", SOURCES[:4])
@pytest.mark.usual(pmu="intel", source="--backend msr")
def test_the_report_says_how_long_a_flood_was_throttled(lab, pmu, source):
    guest = boot(lab, source, pmu=pmu, exact=True)
    guest.run(f"pmcd --stacks none {source} -C 0 -e {'cpu-clock' if 'timer' in source else 'cycles'} -c 1;"
              "pmcctl start; taskset 1 device-work shares 400; pmcctl stop")
    event = first_event(guest)
    assert 0 < event["throttled_seconds"] <= event["active_seconds"]
    assert status(guest)["throttled_seconds"] == approx(event["throttled_seconds"], abs=0.001)
    assert re.search(r"throttled.* for [\d.]+ ?m?s", latest_report(guest))


@pytest.mark.parametrize("pmu, source", [pair for pair in SOURCES if "timer" not in pair[1]])
@pytest.mark.usual(pmu="intel", source="--source perf")
def test_a_stalled_daemon_accounts_for_every_sample(lab, pmu, source):
    """The emulator counts the NMIs, and with one event in user mode each is one sample taken."""
    guest = boot(lab, source, pmu=pmu, exact=True)
    if guest.kernel.debug:
        guest.stop_perfs_throttle()  # It would keep the ring from filling.
    guest.run(f"taskset 2 pmcd --stacks none {source} -C 0 -e instructions:u -c 12007")
    pid = status(guest)["pid"]
    # The trial overflows of each start are over before the count begins, and CPU 0 is left idle, by the
    # daemon's symbolizers too.
    counts = guest.run(["taskset", "2", "sh", "-ec", f"""
        taskset -p 2 1 >/dev/null
        pmcctl start >&2; nmi-cost >/dev/null
        kill -STOP {pid}; taskset 1 device-work shares 2000; kill -CONT {pid}
        nmi-cost; pmcctl stop >&2"""]).json()
    event, said = first_event(guest, "--idle"), status(guest)
    assert event["lost"] > 1000 and said["lost_by_reason"]["ring_full"] == event["lost"] == said["lost"]
    assert event["samples"] + event["lost"] == counts["nmis"]
    assert "lost" in latest_report(guest)


@pytest.mark.parametrize("pmu, backend, reason", [
    ("intel-drops-writes", "timer", "write"), ("amd-drops-writes", "timer", "write"),
    ("intel-drops-nmis", "timer", "overflow"), ("intel-v6", "kernel", "v6"),
    ("amd-15h", "kernel", "15h"),
])
@pytest.mark.usual(pmu="intel-v6")
def test_status_names_the_fallback_and_its_reason(lab, pmu, backend, reason):
    guest = boot(lab, "msr", pmu=pmu)
    guest.run(f"pmcd --stacks none --start -e cycles; {ON_BOTH_CPUS}; pmcctl stop")
    said = status(guest)
    assert (said["source"], said["backend"]) == ("kmod", backend) and reason in said["reason"]
    assert said["reason"] in " ".join(guest.run("pmcctl status").stdout.split())
    assert set(totals_by_cpu(guest, "sixty")) == {0, 1}


@pytest.mark.parametrize("pmu, select, counters", [
    ("intel-firmware", 0x186, 4), ("amd-firmware", 0xC0010200, 6),
])
@pytest.mark.thorough
def test_pmcd_works_around_firmware(lab, pmu, select, counters):
    guest = boot(lab, pmu=pmu, stock=False)
    guest.modprobe("msr")
    theirs = guests.read_msr(guest, 0, select)
    guest.run(f"pmcd --stacks none --start; {ON_BOTH_CPUS}; pmcctl stop")
    assert status(guest)["backend"] == "msr" and guests.read_msr(guest, 0, select) == theirs

    stride = 2 if pmu.startswith("amd") else 1
    for counter in range(counters):
        guest.run(f"for cpu in 0 1; do lab-cpu $cpu wrmsr {select + stride * counter} {theirs}; done")
    guest.run("pmcctl shutdown; pmcd --stacks none --start")
    said = status(guest)
    assert said["backend"] == "timer" and "firmware" in said["reason"]


@pytest.mark.parametrize("source", ["--backend msr", "--backend kernel", "--source perf"])
@pytest.mark.usual(source="--backend msr")
def test_hybrid_cores_both_count_cache_misses(lab, source):
    """The P-cores' encoding counts nothing on the E-cores."""
    guest = boot(lab, source, pmu="intel-hybrid", exact=True)  # By the real clock it would be a flood.
    guest.run(f"pmcd --stacks none --start {source} -e dcache-miss:u -c 1009; taskset 1 device-work bursts 3;"
              "taskset 2 device-work bursts 3; pmcctl stop")
    assert totals_by_cpu(guest, "miss") == dict.fromkeys([0, 1], bounds.total(60000, 1009, stretches=3))


@pytest.mark.parametrize("pmu, source", SOURCES)
@pytest.mark.usual(pmu="intel", source="--backend msr")
def test_a_cap_lowers_the_rate_and_totals_stay_right(lab, pmu, source):
    """An instruction takes a nanosecond here, so a sample costs the same in every run."""
    guest = boot(lab, source, pmu=pmu, exact=True, cpus=1)
    event = "cpu-clock" if "timer" in source else "instructions"
    guest.run(f"""
        pmcd {source} -e {event} -F 10000 --max-overhead 1 --stacks none --start
        sleep 2.7
        device-work shares 1000000 &
        pmcctl mark busy; sleep 1; pmcctl mark settled; sleep 0.3""")
    overhead = status(guest)["overhead"]
    guest.run("pmcctl stop")
    [rate] = overhead["rates"]
    assert rate["lowered"] and 19 < rate["frequency"] < 5000
    assert overhead["estimated"] == ("perf" in source) and overhead["interrupts_percent"] > 0
    falling = first_event(guest, "--since mark:busy --until mark:settled")
    assert falling["per_second"] == approx(1e9, rel=0.03)
    settled = first_event(guest, "--since mark:settled")
    assert settled["samples"] / settled["active_seconds"] < 5000
