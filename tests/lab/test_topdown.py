# SPDX-License-Identifier: GPL-2.0-or-later
"""Top-down analysis, from the emulated CPU to the verdict. The program and perf say what is right."""

import re

import pytest
from measuring import PROGRAMS, WAYS, by_name, wait_for
from pmclab import new_perf
from pytest import approx

# Each function's verdict, the share that it rests on, and its value.
KNOWN = {
    "arithmetic": ("work", "retiring", 1), "pointer_chase": ("memory", "memory-bound", 20 / 23),
    "random_branch": ("branches", "bad-speculation", 10 / 21),
    "large_code": ("frontend", "frontend-bound", 3 / 5),
    "division": ("core", "core-bound", 16 / 21),
}
VERDICTS = {name: verdict for name, (verdict, _, _) in KNOWN.items()}
# On Skylake, work is what two large figures leave of all slots, and takes most samples to be sure of.
ALL = " ".join(KNOWN).replace("arithmetic", "arithmetic:2")
LEVEL1 = ["retiring", "frontend-bound", "bad-speculation", "backend-bound"]
# A 95% margin is two standard deviations, and five are passed once in a million times.
MARGINS = 2.5
# Short turns and many samples keep the programs short.
QUICKLY = "-e topdown --rotate 10ms -F 25000 --stacks none"
CHASING_LINE = next(f"bottlenecks.c:{number}" for number, line in
                    enumerate((PROGRAMS / "bottlenecks.c").read_text().splitlines(), 1)
                    if "always misses" in line)


def boot(lab, way=None, **choices):
    guest = lab.boot(exact=True, **choices)
    guest.install_c(PROGRAMS / "bottlenecks.c")
    guest.stop_perfs_throttle()
    if way:
        guest.run(WAYS[way][0])
    return guest


def explain(guest, flags=""):
    return guest.run(f"pmcctl explain --format json {flags}").json()


def rows_of(answer):
    return {row["function"]: row for row in answer["rows"] if row["module"] == "bottlenecks"
            and row["function"] in KNOWN}


def assert_near(estimate, truth, what):
    reach = abs(estimate["high" if truth > estimate["value"] else "low"] - estimate["value"])
    assert abs(truth - estimate["value"]) <= MARGINS * reach, (what, truth, estimate)


def assert_known(answer, names=KNOWN, own=1):
    """`own` is the part of the slots that the sibling leaves."""
    rows = rows_of(answer)
    doubts = [(name, row["reason"], row["skid"], row["slots"]) for name, row in rows.items() if row["reason"]]
    assert {name: row["bound"] for name, row in rows.items()} == {name: VERDICTS[name] for name in names}, (
        str(doubts))
    for name in names:
        _, part, share = KNOWN[name]
        assert_near(rows[name]["slots"][part], share * own, name)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("pmu", ["intel", "amd-v2", "intel-skid", "amd-skid"])
@pytest.mark.usual(pmu="amd-v2", way="kernel")
def test_each_function_of_one_program_gets_its_verdict(lab, pmu, way):
    guest = boot(lab, way, pmu=pmu, cpus=1)
    # AMD's counters go on in each other's interrupts, whose calls then pass for the function's.
    flags = QUICKLY + (" -F 10000" if pmu.startswith("amd") else "")
    guest.run(f"pmcctl record {WAYS[way][1]} {flags} --raw /tmp/raw -o /var/lib/pmcd -- "
              f"bottlenecks 120 {ALL}")
    answer = explain(guest)
    assert_known(answer)
    assert_known(explain(guest, "--dir /tmp/raw"))
    chase = rows_of(answer)["pointer_chase"]
    assert_near(chase["evidence"]["cpi"], 23 / 3, "cpi")
    assert_near(chase["evidence"]["dcache-mpki"], 1000 / 3, "misses")
    assert [(load["line"], load["level"]) for load in chase["loads"]] == (
        [] if way == "msr" else [(CHASING_LINE, "memory")])
    assert max(map(len, guest.run("pmcctl explain").stdout.splitlines())) <= 80


@pytest.mark.parametrize("pmu", ["intel-skid", "amd-skid"])
@pytest.mark.usual(pmu="intel-skid")
def test_a_short_function_is_not_blamed_for_its_callers_misses(lab, pmu):
    guest = boot(lab, "msr", pmu=pmu, cpus=1)
    guest.install_c(PROGRAMS / "short_calls.c")
    guest.run(f"pmcctl record --backend msr {QUICKLY} -o /var/lib/pmcd -- short_calls 20000000")
    [row] = explain(guest, "--function add_up")["rows"]
    # It never touches memory, and yet most of its samples say so.
    assert row["slots"]["memory-bound"]["value"] > 0.4
    assert (row["bound"], row["doubt"]) == ("unknown", "skid")
    assert explain(guest, "--by module")["rows"][0]["bound"] == "memory"


@pytest.mark.thorough
@pytest.mark.parametrize("pmu", ["intel", "amd-v2"])
def test_the_defaults_do_for_a_program_of_long_phases(lab, pmu):
    guest = boot(lab, pmu=pmu)
    names = ["arithmetic", "pointer_chase", "random_branch"]
    guest.run("pmcctl record -e topdown -o /var/lib/pmcd -- bottlenecks 1 "
              "arithmetic:2000 pointer_chase:3000 random_branch:800")
    assert_known(explain(guest), names)


@pytest.mark.parametrize("pmu, group, prefix", [("intel", "TopdownL1", "tma_"), ("amd-v2", "PipelineL1", "")])
@pytest.mark.thorough
def test_whole_run_figures_are_perfs_within_two_points(lab, pmu, group, prefix):
    guest = boot(lab, "msr", pmu=pmu, cpus=1, stock=False)
    new_perf.install(guest)
    guest.run("echo 1 >/sys/devices/cpu/perf_event_mux_interval_ms")
    # Short rounds give each of the kernel's turns the same mix.
    command = "bottlenecks {} " + " ".join(f"{name}:0.1" for name in KNOWN)
    theirs = new_perf.measure(guest, group, command.format(400))
    expected = {part: approx(theirs[prefix + part.replace("-", "_")], abs=0.02) for part in LEVEL1}

    guest.run(f"pmcctl stat -e topdown:u --format json -o /tmp/counted -- {command.format(400)}")
    counted = by_name(guest.run("cat /tmp/counted").json()["metrics"])
    assert {part: counted[f"{part}:u"]["value"] for part in LEVEL1} == expected

    guest.run("pmcctl record --backend msr -e topdown:u --rotate 10ms -F 20000 --stacks none "
              f"-o /var/lib/pmcd -- {command.format(1000)}")
    slots = explain(guest)["slots"]
    assert {part: slots[part]["value"] for part in LEVEL1} == expected


@pytest.mark.thorough
@pytest.mark.parametrize("way", ["msr", "perf"])
def test_both_types_of_core_on_a_hybrid(lab, way):
    guest = boot(lab, way, pmu="intel-hybrid")
    guest.run(f"pmcctl record {WAYS[way][1]} {QUICKLY} -F 8000 -o /var/lib/pmcd -- "
              f"sh -c 'taskset -c 0 bottlenecks 120 {ALL}; taskset -c 1 bottlenecks 120 {ALL}'")
    for flags in ("", "--cpu 0", "--cpu 1"):
        answer = explain(guest, flags)
        assert answer["families"] == ["Golden Cove", "Gracemont"]
        assert_known(answer)


@pytest.mark.thorough
@pytest.mark.parametrize("cpu, family", [(0, "golden-cove"), (1, "gracemont")])
def test_stat_gives_each_type_of_core_apart(lab, cpu, family):
    guest = boot(lab, pmu="intel-hybrid")
    guest.run(f"taskset -c {cpu} pmcctl stat -e topdown:u --format json -o /tmp/counted -- "
              "bottlenecks 200 pointer_chase")
    counted = by_name(guest.run("cat /tmp/counted").json()["metrics"])
    assert [name for name in counted if name.startswith("backend")] == [f"backend-bound@{family}:u"]
    assert counted[f"backend-bound@{family}:u"]["value"] == approx(20 / 23, abs=0.02)


@pytest.mark.thorough
@pytest.mark.parametrize("busy", [False, True], ids=["alone", "beside"])
@pytest.mark.parametrize("pmu", ["intel-smt", "amd-smt"])
def test_a_busy_sibling_changes_no_verdict(lab, pmu, busy):
    guest = boot(lab, "kernel", pmu=pmu)
    if busy:
        guest.run("taskset -c 1 sh -c 'while :; do :; done' >/dev/null 2>&1 &")
    guest.run(f"taskset -c 0 pmcctl record --backend kernel {QUICKLY} -F 10000 -o /var/lib/pmcd -- "
              f"bottlenecks 300 {ALL}")
    answer = explain(guest)
    # Only AMD counts the sibling's slots among a thread's.
    assert_known(answer, own=0.5 if busy and pmu == "amd-smt" else 1)
    if pmu == "amd-smt":
        assert answer["slots"]["smt-contention"]["value"] == approx(0.5 * busy, abs=0.05)


@pytest.mark.thorough
def test_an_ordinary_user_gets_verdicts_too(lab):
    guest = boot(lab, pmu="amd-v2", cpus=1)
    guest.run("sysctl kernel.perf_event_paranoid=2")
    result = guest.run(f"pmcctl record {QUICKLY} -o /tmp/own -- bottlenecks 120 {ALL}", user=True)
    assert "will not name the loads" in result.stderr
    assert_known(explain(guest, "--dir /tmp/own"))


@pytest.mark.thorough
def test_diff_tells_what_changed(lab):
    guest = boot(lab, pmu="amd-v2", cpus=1)
    for weight in (1, 2):
        guest.run(f"pmcctl record {QUICKLY} -o /var/lib/pmcd -- "
                  f"bottlenecks 100 arithmetic:{weight} pointer_chase")
    [cause] = guest.run("pmcctl diff --base-run 1 --module bottlenecks --format json").json()["causes"]
    assert (cause["function"], cause["instructions"], cause["cpi"], cause["bound"]) == (
        "arithmetic", "more", None, "work")
    assert_near(cause["instructions_change"], 1, "instructions")


@pytest.mark.thorough
def test_the_daemon_gives_level_1_to_prometheus_and_its_history_to_explain(lab):
    guest = boot(lab, "kernel", pmu="intel", cpus=1)
    guest.run(f"pmcd --start {QUICKLY} --window 1s --metrics-file /tmp/metrics.prom --scrape-interval 1s")
    assert guest.run("pmcctl status --format json").json()["backend"] == "kernel"
    guest.run("bottlenecks 2000 pointer_chase; pmcctl mark done")
    cycles = {}

    def has_cycles():
        text = guest.run("sleep 1; cat /tmp/metrics.prom").stdout
        cycles.update((part, int(total)) for part, total in re.findall(
            r'events_total\{event="topdown\.([\w-]+)",module="bottlenecks".* (\d+)', text))
        return sum(cycles.values()) > 1.9e9

    wait_for(has_cycles, 30)
    assert cycles["backend-bound"] / sum(cycles.values()) == approx(20 / 23, abs=0.03)
    assert_known(explain(guest, "--until mark:done"), ["pointer_chase"])


@pytest.mark.thorough
def test_a_cpu_without_slots_gives_what_plain_events_support(lab):
    guest = boot(lab, pmu="amd", cpus=1)
    result = guest.run(f"pmcctl record {QUICKLY} -o /var/lib/pmcd -- bottlenecks 20 {ALL}")
    assert "has only plain events" in result.stderr
    answer = explain(guest)
    assert answer["method"] == "plain"
    rows = rows_of(answer)
    for name, (verdict, part, share) in KNOWN.items():
        assert verdict in rows[name]["candidates"]
        assert_near(rows[name]["slots"][part], share, name)


def test_without_a_pmu_explain_says_so_and_stops(lab):
    guest = lab.boot(pmu="none")
    result = guest.run("pmcctl record -e topdown -o /var/lib/pmcd -- true")
    assert re.search("cannot count .* topdown: .* no performance counters", result.stderr)
    result = guest.run("pmcctl explain", check=False)
    assert (result.status, result.stdout) == (1, "") and "has no performance counters" in result.stderr
