# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl list, rotation, derived metrics and scope, through pmcd and pmcctl."""

import bounds
import pytest
from measuring import PROGRAMS, RATIOS_TURN, WAYS, boot, by_name, report, totals
from pytest import approx


def offered(guest, **options):
    listing = guest.run("pmcctl list --format json", **options).json()
    return {event["name"]: event.get("codes") for event in listing["events"] if event["available"]}, listing


def test_the_list_is_the_same_whoever_holds_the_counters(lab):
    guest = boot(lab, watchdog=False)
    events, listing = offered(guest)
    assert "Skylake" in listing["cpu"] and events["dcache-miss"] == ["r0151"] and "int-ops" not in events
    guest.run("insmod pmcsample.ko")
    assert offered(guest)[0] == events
    assert offered(guest, user=True)[0] == events
    guest.run("pmcd --stacks none -e cycles --backend msr --start")
    busy, listing = offered(guest)
    assert busy == events and "holds the counters" in listing["notes"][0]
    assert max(map(len, guest.run("pmcctl list --all").stdout.splitlines())) <= 80


def test_the_list_follows_the_cpu(lab):
    assert offered(boot(lab, pmu="intel-hybrid"))[0]["dcache-miss"] == ["r0151", "r08d1"]
    zen2 = by_name(offered(boot(lab, pmu="amd"))[1]["events"])
    assert "level 2" in zen2["llc-miss"]["description"]
    assert zen2["backend-stall"]["reason"] == "Zen 2 cores have no such event"
    events, listing = offered(boot(lab, pmu="none"))
    assert "cpu-clock" in events and not any(events.values())
    assert "no performance counters" in by_name(listing["events"])["cycles"]["reason"]


def rates(guest, events, flags, seconds):
    """Samples the steady program on CPU 1, and gives its events' rates and shares of the time."""
    guest.run(f"""
        taskset -p 1 $$
        pmcd --stacks none -e {",".join(events)} -C 1 {flags}
        pmcctl start; sleep {seconds}; pmcctl stop; pmcctl shutdown""")
    result = report(guest, "--process ratios --by process")
    guest.run("rm -r /var/lib/pmcd")
    return ([event["per_second"] for event in result["events"]],
            [event["active_seconds"] / result["sampled_seconds"] for event in result["events"]])


@pytest.mark.parametrize("pmu, way", [("amd-legacy", "msr"), ("intel", "kernel"), ("intel", "perf")])
@pytest.mark.usual(way="perf")
def test_rotation_keeps_each_rate(lab, pmu, way):
    guest = boot(lab, way, pmu=pmu)
    turns, rounds_a_second = 1000, 200
    guest.run(f"taskset 2 ratios 1000000 {turns} {1000000 // rounds_a_second} &")
    # Both PMUs have four general counters; on Intel, cycles and instructions need none of them.
    counts = dict(RATIOS_TURN)
    if pmu == "intel":
        counts |= {"MEM_LOAD_RETIRED.L1_MISS": 1, "r81d0": RATIOS_TURN["loads"]}
    known = {f"{name}/period={count * 499}/u": count for name, count in counts.items()}
    flags = f"{WAYS[way][1]} --rotate 100ms --strict"

    rotated, shares = rates(guest, known, flags, 2)
    assert sum(share < 0.6 for share in shares) >= 8
    # A turn of a group may gain or lose a round of the program, which has 20 in each.
    assert rotated == approx([count * turns * rounds_a_second for count in known.values()], rel=0.05)
    if (pmu, way) == ("amd-legacy", "msr"):
        assert rotated == approx([rates(guest, [name], flags, 0.5)[0][0] for name in known], rel=0.05)


@pytest.mark.parametrize("pmu, way", [("amd", "msr"), ("intel-hybrid", "msr"), ("intel-hybrid", "kernel")])
@pytest.mark.usual(pmu="intel-hybrid", way="msr")
def test_each_functions_metrics(lab, pmu, way):
    guest = boot(lab, way, pmu=pmu)
    events = ("cycles/period=10007/u,instructions/period=5003/u,branches/period=2003/u,"
              "branch-misses/period=1009/u,dcache-access/period=3001/u,dcache-miss/period=1009/u")
    # On the hybrid, CPU 1 is an E-core, whose cache misses have a code of their own. The daemon keeps
    # off it, as steady work at these periods would be throttled.
    guest.run(f"""
        taskset -p 1 $$
        pmcd --stacks none -e {events} {WAYS[way][1]} --strict -C 1
        pmcctl start; taskset 2 ratios 100 7500 12000; pmcctl stop""")
    result = report(guest, "--module ratios --by function")
    metrics = {(metric["function"], metric["name"].removesuffix(":u")): metric["value"]
               for metric in result["metrics"]}
    periods = {event["name"].removesuffix(":u"): event["total"] / event["samples"]
               for event in result["events"]}

    def known(event, in_a_turn):
        return bounds.total(100 * 7500 * in_a_turn, periods[event], stretches=100)

    for name, cycles, instructions in [("steady", 8, 8), ("missing", 28, 8), ("guessing", 15, 5)]:
        assert metrics[name, "cpi"] == known("cycles", cycles) / known("instructions", instructions)
    assert 1 - metrics["missing", "dcache-hit-rate"] == known("dcache-miss", 1) / known("dcache-access", 4)
    assert metrics["missing", "dcache-mpki"] / 1000 == known("dcache-miss", 1) / known("instructions", 8)
    assert 1 - metrics["guessing", "branch-hit-rate"] == known("branch-misses", 1) / known("branches", 2)
    assert metrics["guessing", "branch-share"] == known("branches", 2) / known("instructions", 5)
    omitted = {(metric["function"], metric["name"]): metric["reason"] for metric in result["omitted_metrics"]}
    assert omitted["steady", "dcache-hit-rate:u"].startswith("too few samples of dcache-miss")
    by_module = report(guest, "--module ratios")["metrics"]
    assert by_name(by_module)["cpi:u"]["value"] == known("cycles", 51) / known("instructions", 21)


@pytest.mark.parametrize("way", ["msr", "perf"])
@pytest.mark.usual(way="msr")
def test_filters_apply_when_sampling(lab, way):
    guest = boot(lab, way)
    # Linux extends perf to child cgroups only once some controller is enabled, as systemd sees to.
    guest.run("cd /sys/fs/cgroup; echo +pids > cgroup.subtree_control; mkdir -p wanted/inner other")
    pids = [int(guest.run(f"""taskset {mask} ratios 1000000 1000 10000 &
                              echo $! | tee /sys/fs/cgroup/{cgroup}/cgroup.procs""").stdout)
            for mask, cgroup in [(1, "wanted"), (2, "wanted/inner"), (2, "other")]]
    for scope, chosen in [(f"-p {pids[2]}", pids[2:]), ("-C 1", pids[1:]), ("--cgroup /wanted", pids[:2])]:
        guest.run(f"""
            rm -rf /var/lib/pmcd
            pmcd --stacks none -e instructions:u -c 10007 {WAYS[way][1]} {scope}
            pmcctl start; sleep 0.2; pmcctl stop; pmcctl shutdown""")
        assert sorted(totals(guest, "pid", "--process ratios")) == chosen, scope


@pytest.mark.parametrize("version, way", [("6.12", "msr"), ("6.1", "kernel")])
@pytest.mark.usual(way="msr")
def test_contexts_and_code_that_runs_with_interrupts_off(lab, version, way):
    guest = boot(lab, way, kernel=version)
    guest.install_module(PROGRAMS / "device/contexts.c")
    guest.run(f"""
        pmcd --stacks none -e instructions:k -c 50000 {WAYS[way][1]}
        pmcctl start; insmod contexts.ko
        # The idle task runs only a few thousand instructions for each wake-up.
        for nap in $(seq 100); do usleep 2000; done
        pmcctl stop""")
    result = report(guest, "--module [contexts] --by function,context,interrupts,preemption")["events"][0]
    rows = [row for row in result["rows"] if row["function"].startswith("spin_")]
    assert {row["function"]: (row["context"], row["interrupts"]) for row in rows} == {
        "spin_in_task": ("task", "on"),
        "spin_without_preemption": ("task", "on"),
        "spin_without_interrupts": ("task", "off"),
        "spin_in_softirq": ("softirq", "on"),
        "spin_in_hardirq": ("hardirq", "off"),
    }
    # Each NMI's own instructions are counted too.
    assert [row["total"] for row in rows] == [bounds.total(2e6, 50000, allowance=0.05)] * 5
    assert result["interrupts_off"]["share"] == approx(0.4, abs=0.03)
    preemption = {row["function"]: row["preemption"] for row in rows}
    assert (preemption["spin_in_task"], preemption["spin_without_preemption"]) == ("on", "off")
    assert set(totals(guest, "context", "--idle")) == {"task", "softirq", "hardirq", "idle"}


@pytest.mark.parametrize("way", ["msr", "perf"])
@pytest.mark.usual(way="msr")
def test_a_kvm_guests_time_has_its_own_mode(lab, way):
    guest = boot(lab, way, pmu="amd")
    if not guest.kernel.has_module("kvm-amd"):
        pytest.skip("this kernel has no KVM")
    guest.modprobe("kvm-amd")
    guest.install_c(PROGRAMS / "kvm_spin.c")
    guest.run(f"""
        pmcd --stacks none -e instructions -c 50000 {WAYS[way][1]}
        pmcctl start; kvm_spin 2500000; pmcctl stop""")
    # The host's own work around each exit may pass for the guest's.
    assert 0.9 * 5e6 < totals(guest, "mode")["guest"] < 1.2 * 5e6
