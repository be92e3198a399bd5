# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the model's slots and counter masks to counts on paper, and to perf's own top-down metrics."""

from collections import Counter

import pytest
from pmclab import new_perf
from pytest import approx
from test_model import KNOWN, PROGRAMS, ROUNDS, boot, perf_stat

# The cycles of programs/known_counts.S, by kind.
RETIRING = KNOWN["instructions"] + KNOWN["rounds"]
FETCH = 12 * KNOWN["code-misses"]
MEMORY, LOADS = 20 * KNOWN["misses"], 20 * KNOWN["load-misses"]
WRONG_PATH, RECOVERY = 6 * KNOWN["branch-misses"], 4 * KNOWN["branch-misses"]
BAD = WRONG_PATH + RECOVERY
IDLE = FETCH + MEMORY + RECOVERY

ZEN = {
    "event=0xc1": 6 * RETIRING, "event=0xaa,umask=0xff": 6 * (RETIRING + BAD), "event=0xa9": FETCH,
    "event=0xc0,cmask=1,inv": KNOWN["cycles"] - KNOWN["instructions"],
    "event=0xa9,edge": KNOWN["code-misses"], "event=0xc8": ROUNDS,
}
# For each core: its PMU, perf's name for that, a CPU, and counts.
CORES = {
    "skylake": ("intel", "cpu", 0, {
        "event=0x9c,umask=1": 4 * FETCH, "event=0x9c,umask=1,cmask=4": FETCH, "event=0x9c,umask=1,cmask=5": 0,
        "event=0x9c,umask=1,cmask=1,inv": KNOWN["cycles"] - FETCH,
        "event=0x0e,umask=1": 4 * (RETIRING + WRONG_PATH), "event=0xc2,umask=2": 4 * RETIRING,
        "event=0xc2,umask=2,cmask=16,inv": KNOWN["cycles"],
        "event=0x0d,umask=1": RECOVERY, "event=0x0d,umask=1,cmask=1,edge": KNOWN["branch-misses"],
        # Recovery ends as often as it starts, and the program does not begin in it.
        "event=0x0d,umask=1,cmask=1,inv,edge": KNOWN["branch-misses"] + 1,
        "event=0xa3,umask=4,cmask=4": IDLE, "event=0xa3,umask=0x14,cmask=20": LOADS,
        "event=0xa6,umask=0x40": MEMORY - LOADS, "event=0xc4,umask=8": ROUNDS,
        # The two instructions that both load and store.
        "event=0xd0,umask=0x83,cmask=2": 2 * KNOWN["load-misses"],
    }),
    "golden-cove": ("intel-hybrid", "cpu_core", 0, {
        "event=0xa4,umask=1": 6 * KNOWN["cycles"], "slots": 6 * KNOWN["cycles"],
        "event=0xa4,umask=2": 6 * MEMORY, "event=0xa4,umask=8": 6 * BAD, "event=0xa4,umask=0x10": 6 * MEMORY,
        "event=0xc2,umask=2": 6 * RETIRING, "event=0xc2,umask=1": 6 * RETIRING - KNOWN["instructions"],
        "event=0x9c,umask=1": 6 * FETCH, "event=0x9c,umask=1,cmask=6": FETCH, "event=0xad,umask=0x10": 0,
        "event=0xae,umask=1": 6 * (RETIRING + WRONG_PATH), "event=0x24,umask=0xe4": KNOWN["code-misses"],
    }),
    "gracemont": ("intel-hybrid", "cpu_atom", 1, {
        "event=0x71": 5 * FETCH, "event=0x71,umask=0x72": 5 * FETCH, "event=0x71,umask=0x8d": 0,
        "event=0x73": 5 * BAD, "event=0x73,umask=4": 5 * BAD, "event=0x74": 5 * MEMORY,
        "event=0x74,cmask=5": MEMORY, "event=0x74,umask=1": 0, "event=0xc2": 5 * RETIRING,
        "event=0xc4,umask=0xf7": ROUNDS,
        "event=0x0e": 5 * (RETIRING + WRONG_PATH), "event=0x80,umask=2": KNOWN["code-misses"],
    }),
    "zen-2": ("amd", "cpu", 0, ZEN),
    "zen-4": ("amd-v2", "cpu", 0, ZEN | {
        "event=0x1a0,umask=1": 6 * FETCH, "event=0x1a0,umask=0x1e,cmask=6": MEMORY,
        "event=0x1a0,umask=0x60": 0, "event=0xd6,umask=0xa2": LOADS, "event=0xd6,umask=2": MEMORY,
        "event=0x1c2": 6 * KNOWN["rounds"],
    }),
}


@pytest.mark.parametrize("core", CORES)
@pytest.mark.usual(core="skylake")
def test_stalls_and_counter_masks_count_exactly(lab, core):
    pmu, unit, cpu, expected = CORES[core]
    guest = boot(lab, pmu=pmu)
    names = list(expected)
    for batch in (names[start:start + 4] for start in range(0, len(names), 4)):
        counts = perf_stat(guest, [f"{unit}/{name}/u" for name in batch], cpu=cpu)
        assert dict(zip(batch, counts)) == {name: expected[name] for name in batch}


# From programs/bottlenecks.c: each function's kind of stall, and its share. The rest of the slots retire.
STALLS = {
    "arithmetic": ("core", 0), "pointer_chase": ("memory", 20 / 23), "random_branch": ("branches", 10 / 21),
    "large_code": ("fetch", 3 / 5), "division": ("core", 16 / 21),
}
# perf's metrics that each kind of stall shows in, and those that nothing does.
TMA = {
    "memory": ["tma_backend_bound", "tma_memory_bound"], "core": ["tma_backend_bound", "tma_core_bound"],
    "branches": ["tma_bad_speculation", "tma_branch_mispredicts"],
    "fetch": ["tma_frontend_bound", "tma_fetch_latency"], None: ["tma_machine_clears", "tma_fetch_bandwidth"],
}
PIPELINE = {
    "memory": ["backend_bound", "backend_bound_memory"], "core": ["backend_bound", "backend_bound_cpu"],
    "branches": ["bad_speculation", "bad_speculation_mispredicts"],
    "fetch": ["frontend_bound", "frontend_bound_latency"],
    None: ["smt_contention", "bad_speculation_pipeline_restarts", "frontend_bound_bandwidth"],
}
# perf calls whatever is no restriction of allocation a lack of resources.
E_CORE = {
    "memory": ["tma_backend_bound", "tma_resource_bound"],
    "core": ["tma_backend_bound", "tma_resource_bound"],
    "branches": TMA["branches"], "fetch": ["tma_frontend_bound", "tma_ifetch_latency"],
    None: ["tma_machine_clears", "tma_ifetch_bandwidth", "tma_core_bound"],
}
# For each core: the metric groups, their names for stalls, and those for parts of the retiring slots.
METRICS = {
    "skylake": ("TopdownL1,TopdownL2", TMA, {"tma_retiring": 1, "tma_heavy_operations": 3 / 4}),
    "golden-cove": ("TopdownL1,TopdownL2", TMA, {"tma_retiring": 1, "tma_heavy_operations": 5 / 6}),
    "gracemont": ("TopdownL1,TopdownL2", E_CORE, {"tma_retiring": 1}),
    "zen-4": ("PipelineL1,PipelineL2", PIPELINE, {"retiring": 1, "retiring_microcode": 0}),
}


def boot_for_metrics(lab, pmu, **choices):
    guest = lab.boot(pmu=pmu, exact=True, stock=False, with_module=False, with_programs=False, **choices)
    guest.install_c(PROGRAMS / "bottlenecks.c", flags=["-static"])
    new_perf.install(guest)
    guest.run("for file in /sys/devices/cpu*/perf_event_mux_interval_ms; do echo 1 >$file; done")
    return guest


@pytest.mark.parametrize("core", METRICS)
@pytest.mark.usual(core="zen-4")
def test_perfs_top_down_metrics_give_the_known_splits(lab, core):
    pmu, unit, cpu, _ = CORES[core]
    groups, stall_names, retiring_parts = METRICS[core]
    guest = boot_for_metrics(lab, pmu, cpus=2 if pmu == "intel-hybrid" else 1)
    # perf rotates its groups, and the kernel's work at the program's start would all fall to the first.
    flags = "--all-user --delay 3" + (f" --cputype {unit.removeprefix('cpu_')}" if unit != "cpu" else "")
    for function, (kind, share) in STALLS.items():
        expected = {name: 0 for names in stall_names.values() for name in names}
        expected |= {name: share for name in stall_names[kind]}
        expected |= {name: part * (1 - share) for name, part in retiring_parts.items()}
        millions = round(60 / (1 - share))  # 60 ms.
        command = f"taskset -c {cpu} bottlenecks {millions} {function}"
        found = new_perf.measure(guest, groups, command, flags=flags)
        for name, value in expected.items():
            assert found[name] == approx(value, abs=0.015), (function, name)


def test_an_overflow_in_a_stall_is_charged_to_the_function_that_waits(lab):
    guest = lab.boot(exact=True, cpus=1, stock=False, with_module=False, with_programs=False)
    guest.install_c(PROGRAMS / "bottlenecks.c", flags=["-static"])
    millions, period = 4, 10007
    events = {"event=0xa3,umask=0x14,cmask=20": {"pointer_chase": 20 / 23},
              "event=0x9c,umask=1": {"large_code": 4 * 3 / 5},
              "event=0xa3,umask=4,cmask=4": {"pointer_chase": 20 / 23, "large_code": 3 / 5,
                                             "random_branch": 4 / 21, "division": 16 / 21}}
    choice = ",".join(f"cpu/{event},name=e{index}/u" for index, event in enumerate(events))
    guest.run(f"perf record -q -B -N --no-bpf-event --synth=no -o /tmp/data -e {choice} -c {period} "
              f"bottlenecks {millions} {' '.join(STALLS)}")
    lines = guest.run("perf script -i /tmp/data -F event,ip,sym").stdout.splitlines()
    samples = Counter((line.split()[0], line.split()[-1]) for line in lines)
    for index, per_cycle in enumerate(events.values()):
        for function in STALLS:
            expected = per_cycle.get(function, 0) * millions * 1e6 / period
            # Each of a function's turns can gain or lose a sample, and the branch is random.
            assert samples[f"e{index}:", function] == approx(expected, abs=millions + 1), (index, function)
