# SPDX-License-Identifier: GPL-2.0-or-later
"""Intel's precise samples, from the emulated CPU to the report. loads.c and perf say what is right."""

from collections import Counter

import bounds
import pytest
from measuring import by_name, report
from pmclab import new_perf
from test_records import boot

SOURCES = {"kernel": "--backend kernel", "perf": "--source perf"}
SWEEPS = 300
TURNS = SWEEPS * 2048
HIT_CYCLES, MISS_CYCLES = 4, 40


def events_of(guest, flags):
    return by_name(report(guest, flags)["events"])


def total_of(event, address):
    return sum(row["total"] for row in event["rows"] if row["address"] == address)


@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.usual(kernel="6.1", way="kernel")
def test_events_land_on_their_instruction_despite_skid(lab, kernel, way):
    guest, symbols = boot(lab, "loads", kernel=kernel, pmu="intel-skid")
    guest.run(f"pmcctl record {SOURCES[way]} --stacks none -o /var/lib/pmcd"
              f" -e cycles/period=80021/up,stores/period=12007/up,mem-loads/period=20011/u -- loads {SWEEPS}")
    events = events_of(guest, "--by address --bucket 1 --module loads")
    assert [(event["precise"], event["lost"]) for event in events.values()] == [(True, 0)] * 3
    cycles, stores, loads = events["cycles:up"], events["stores:up"], events["mem-loads:u"]
    # Each loop's ends may each gain or lose a period, and the module's jitter makes that up to 1.5.
    assert cycles["total"] == pytest.approx(45 * TURNS, abs=3 * 80021)
    assert total_of(cycles, "always_misses+0x0") / cycles["total"] == bounds.share(21 / 45, cycles["samples"])
    assert total_of(stores, "only_stores+0x0") == pytest.approx(TURNS, abs=3 * 12007)
    assert total_of(loads, "always_misses+0x0") == pytest.approx(TURNS, abs=3 * 20011)
    assert total_of(loads, "always_hits+0x0") == pytest.approx(3 * TURNS, abs=3 * 20011)

    rows = events_of(guest, "--by level,address,data --function always_*")["mem-loads:u"]["rows"]
    assert {(row["address"], row["level"], row["mean_latency"]) for row in rows} == {
        ("always_misses+0x0", "memory", MISS_CYCLES), ("always_hits+0x0", "L1", HIT_CYCLES)}
    for row in rows:
        array, size = ("small_array", 64) if row["level"] == "L1" else ("large_array", 64 * 2048)
        assert 0 <= int(row["data"], 16) - symbols[array] < size


@pytest.mark.parametrize("pmu, cpu, perf_event", [
    ("intel", 0, "cpu/mem-loads,ldlat=3/upp"),
    ("intel-hybrid", 0, "{cpu_core/mem-loads-aux/u,cpu_core/mem-loads,ldlat=3/upp}"),
    ("intel-hybrid", 1, "cpu_atom/mem-loads,ldlat=3/upp"),
], ids=["skylake", "golden-cove", "gracemont"])
@pytest.mark.thorough
def test_perf_samples_the_same_loads(lab, pmu, cpu, perf_event):
    guest, symbols = boot(lab, "loads", pmu=pmu)
    new_perf.install(guest)
    pinned = f"taskset -c {cpu}"
    guest.run(f"{pinned} perf-6.12 record -q -B -N --no-bpf-event --synth=no -o /tmp/data -d -W -c 4001"
              f" -e '{perf_event}' loads {SWEEPS}")
    lines = guest.run("perf-6.12 script -i /tmp/data --kallsyms /dev/null -F ip,weight").stdout.splitlines()
    theirs = Counter((int(ip, 16), int(weight)) for weight, ip in map(str.split, lines))
    guest.run(f"{pinned} pmcctl record -e mem-loads:u -c 4001 --stacks none -o /var/lib/pmcd"
              f" -- loads {SWEEPS}")
    rows = report(guest, "--by level,function --function always_*")["events"][0]["rows"]
    assert len(rows) == 2
    for row in rows:
        # The two begin their periods at different loads.
        assert row["samples"] == pytest.approx(theirs[symbols[row["function"]], row["mean_latency"]], abs=1)


@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.thorough
def test_the_daemon_rotates_them_and_outlasts_a_flood_and_hotplug(lab, way):
    guest, _ = boot(lab, "loads", pmu="intel")
    guest.run(
        f"pmcd --stacks none {SOURCES[way]} -F 3000 --rotate 10ms --start"
        " -e cycles:p,instructions:p,branches:p,stores:p,dcache-miss:p,mem-loads;"
        "echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 0.2;"
        "taskset -c 1 loads 2000; pmcctl shutdown")
    events = events_of(guest, "--by address --bucket 1 --module loads --cpu 1")
    assert len(events) == 6
    for name, hottest in [("cycles:p", "always_misses+0x0"), ("dcache-miss:p", "always_misses+0x0"),
                          ("stores:p", "only_stores+0x0")]:
        assert events[name]["rows"][0]["address"] == hottest
    data = {row["data"] for row in events_of(guest, "--by data --event mem-loads")["mem-loads"]["rows"]}
    assert "[kernel]" in data and all(int(each, 16) < 2**63 for each in data if each.startswith("0x"))
    guest.run("pmcctl record -a --backend kernel --stacks none -o /tmp/flood -e cycles:p -c 1 -- loads 5")
    flood = report(guest, "--dir /tmp/flood")["events"][0]
    assert flood["period"] == 512 and flood["throttled_seconds"] > 0
