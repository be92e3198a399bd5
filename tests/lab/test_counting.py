# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl stat, markers and pmcctl selftest on emulated counters."""

import json

import bounds
import pytest
from measuring import PROGRAMS, RATIOS_TURN, boot, by_name, report
from pytest import approx
from test_model import KNOWN, ROUNDS, known_counts_flags

COUNTED = {"instructions:u": KNOWN["instructions"], "cycles:u": KNOWN["cycles"], "loads:u": KNOWN["loads"],
           "dcache-miss:u": KNOWN["misses"]}


def stat(guest, flags, command, **options):
    return guest.run(f"pmcctl stat --format json {flags} -- {command}", **options).json()


def counts(result):
    return {event["name"]: event["total"] for event in result["events"]}


@pytest.mark.parametrize("pmu, watchdog", [("intel", 1), ("amd", 0)])
@pytest.mark.usual(kernel="6.12", pmu="intel")
def test_a_known_program_is_counted_exactly_beside_pmcd(lab, kernel, pmu, watchdog):
    guest = boot(lab, kernel=kernel, pmu=pmu)
    guest.install_c(PROGRAMS / "known_counts.S", flags=known_counts_flags(ROUNDS))
    guest.run(f"sysctl kernel.nmi_watchdog={watchdog}")
    for before in ("true", "insmod pmcsample.ko; pmcd --stacks none --start"):
        guest.run(before)
        result = stat(guest, "-e " + ",".join(COUNTED), "known_counts")
        assert counts(result) == approx(COUNTED, rel=0.001)
        assert not any(event["scaled"] for event in result["events"])
        cpi = by_name(result["metrics"])["cpi:u"]["value"]
        assert cpi == approx(KNOWN["cycles"] / KNOWN["instructions"], rel=0.001)
    guest.run("while pmcctl status | grep -q ^paused; do sleep 0.1; done; ratios 2 100000; pmcctl stop")
    assert report(guest, "--process ratios")["events"][0]["samples"] > 0


@pytest.mark.parametrize("pmu", ["intel", "amd"])
@pytest.mark.usual(pmu="amd")
def test_counts_pass_the_counters_width(lab, pmu):
    guest = boot(lab, pmu=pmu, watchdog=False)  # It would take the skipped cycles for a lockup.
    guest.install_c(PROGRAMS / "skip_ahead.c")
    total = counts(stat(guest, "-e instructions:u", "skip_ahead"))["instructions:u"]
    assert 2**50 < total < 2**50 + 1_000_000


def test_a_cpu_is_counted_again_when_it_comes_back(lab):
    guest = boot(lab)
    guest.install_c(PROGRAMS / "known_counts.S", flags=known_counts_flags(ROUNDS))
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.run(f"echo 0 >{online}")
    script = f"for i in 1 2; do echo 1 >{online}; sleep 0.2; taskset 2 known_counts; echo 0 >{online}; done"
    total = counts(stat(guest, "-a -e dcache-miss:u", f"sh -c '{script}'"))["dcache-miss:u"]
    assert total >= 2 * KNOWN["misses"]


def test_processes_shorter_than_a_period_are_sampled(lab):
    guest = boot(lab)
    processes = 200
    loop = f"sh -c 'for i in $(seq {processes}); do ratios 1 15000; done'"
    instructions = processes * 15000 * RATIOS_TURN["instructions"]
    guest.run(f"pmcctl record -o /tmp/p --stacks none -e instructions:u -c 500009 -- {loop}")
    event = report(guest, "--dir /tmp/p --module ratios")["events"][0]
    assert event["total"] == bounds.total(instructions, 500009, processes)


@pytest.mark.thorough
def test_a_hybrids_cores_add_up(lab, kernel):
    guest = boot(lab, kernel=kernel, pmu="intel-hybrid")
    result = stat(guest, "-e instructions:u,dcache-miss:u,cpu_atom/branches/u",
                  "sh -c 'taskset 1 ratios 1 500000; taskset 2 ratios 1 500000'")
    instructions, misses, atom_branches = result["events"]
    assert [instructions["total"], misses["total"]] == approx([21e6, 1e6], rel=0.05)
    assert not instructions["scaled"] and not misses["scaled"]
    assert atom_branches["counted"] == approx(2e6, rel=0.05)


def test_too_many_events_are_scaled_and_marked(lab):
    guest = boot(lab, pmu="amd-legacy")
    # Scaling goes by time, so the program must run for much longer than the kernel takes to start it.
    rounds = 20000 if guest.kernel.debug else 1500
    result = stat(guest, "-e " + ",".join(f"{name}:u" for name in RATIOS_TURN), f"ratios {rounds} 1000")
    expected = [rounds * 1000 * count for count in RATIOS_TURN.values()]
    # The start's time counts for the scaling, though none of the program's events fall in it.
    assert list(counts(result).values()) == approx(expected, rel=0.05)
    assert all(figure["scaled"] for figure in result["events"] + result["metrics"])


def test_intervals_of_a_whole_cpu(lab):
    guest = boot(lab)
    guest.run("taskset 2 ratios 1000000 2500 10000 &")
    flags = "-a -C 1 -e loads:u --interval 1s --duration 2s --format json"
    lines = guest.run(f"taskset 1 pmcctl stat {flags}").stdout
    loads = [counts(json.loads(line))["loads:u"] for line in lines.splitlines()]
    # An interval may gain or lose a round at each end. The loads of pmcctl itself are on the other CPU.
    assert loads == approx([100 * 2500 * RATIOS_TURN["loads"]] * 2, rel=0.025)


def test_a_region_is_counted_precisely_for_an_ordinary_user(lab):
    guest = boot(lab)
    guest.install("regions")
    guest.run("sysctl kernel.perf_event_paranoid=2")
    result = stat(guest, "-e instructions --between begin end", "regions 3 1 2000000", user=True)
    assert counts(result)["instructions"] == approx(3 * 2 * 2000000, rel=0.001)
    assert result["regions"] == 3 and "only user mode" in result["notes"][0]


def test_any_users_markers_reach_the_default_daemon(lab):
    guest = boot(lab, "msr")
    guest.install("marks")
    guest.run("pmcd --stacks none -e instructions:u -c 100003 --start; ratios 1 100000; pmcctl mark middle 7")
    guest.run("marks; pmcctl mark theirs", user=True)
    guest.run("ratios 3 100000; pmcctl stop")
    markers = by_name(report(guest)["markers"])
    assert set(markers) == {"middle", "plain", "number", "text", "thread", "child", "theirs"}
    assert (markers["middle"]["value"], markers["middle"]["trusted"]) == (7, True)
    assert (markers["plain"]["uid"], markers["plain"]["trusted"]) == (1000, False)
    later = report(guest, "--since mark:middle --module ratios")["events"][0]["total"]
    assert later == bounds.total(3 * 100000 * RATIOS_TURN["instructions"], 100003, stretches=2)
    assert guest.run("pmcctl report --since mark:theirs", check=False).status != 0


def selftest(guest, flags=""):
    result = guest.run(f"pmcctl selftest --duration 40ms --format json {flags}", check=False)
    trials = result.json()["trials"]
    return result.status, {trial["name"]: trial["outcome"] for trial in trials}, by_name(trials)


@pytest.mark.parametrize("pmu", ["intel-no-pebs", "amd"])
@pytest.mark.usual(pmu="amd")
def test_selftest_passes_beside_pmcd(lab, pmu):
    guest = boot(lab, "msr", pmu=pmu)
    guest.run("pmcd --stacks none -e cycles --start")
    status, outcomes, trials = selftest(guest)
    names = ["count", "perf", "perf-clock", "msr", "kernel", "timer"]
    has, lacks = ("branches", "precise") if pmu == "intel-no-pebs" else ("precise", "branches")
    assert outcomes == {**dict.fromkeys([*names, f"perf-{has}", f"kernel-{has}"], "passed"),
                        **dict.fromkeys([f"perf-{lacks}", f"kernel-{lacks}"], "skipped")}, trials
    assert status == 0 and len(trials["count"]["checks"]) == 7


@pytest.mark.thorough
def test_a_short_selftest_passes_after_linux_has_lowered_its_rate_limit(lab):
    guest = boot(lab, "msr", pmu="intel")
    guest.run("echo 5000 >/proc/sys/kernel/perf_event_max_sample_rate")
    status, outcomes, trials = selftest(guest, "--only perf-branches --only kernel-branches")
    assert (status, set(outcomes.values())) == (0, {"passed"}), trials


def test_selftest_skips_what_cannot_run(lab):
    status, outcomes, trials = selftest(boot(lab, "kernel"), "--only msr --only kernel")
    assert (status, outcomes) == (0, {"msr": "skipped", "kernel": "passed"})
    assert "nmi_watchdog" in trials["msr"]["reason"]


@pytest.mark.thorough
def test_selftest_fails_when_samples_are_missing(lab):
    guest = lab.boot(pmu="intel-drops-nmis")
    result = guest.run("pmcctl selftest --duration 40ms --only count --only perf", check=False)
    assert result.status == 1
    assert "BAD  instructions " in result.stdout and "1 passed, 1 failed, 0 skipped" in result.stdout


def test_selftest_fails_when_counts_are_wrong(lab):
    guest = lab.boot(pmu="intel", exact=True)
    guest.install_c(PROGRAMS / "phantom_instructions.c", flags=["-shared", "-fPIC"])
    result = guest.run("LD_PRELOAD=$(which phantom_instructions) pmcctl selftest --duration 40ms --only count"
                       " --format json", check=False)
    checks = by_name(result.json()["trials"][0]["checks"])
    assert (result.status, checks["instructions"]["passed"], checks["branches"]["passed"]) == (1, False, True)
