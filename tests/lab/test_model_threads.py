# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the model's sibling threads to perf's metrics, and its skid to counts on paper."""

import re

import pytest
from pmclab import new_perf
from pytest import approx
from test_model import KNOWN, PROGRAMS, boot, perf_stat
from test_model_ibs import Program
from test_model_slots import boot_for_metrics

BUSY_SIBLING = "taskset -c 1 bottlenecks 1000000 arithmetic & sleep 0.05"
CHASE = "taskset -c 0 bottlenecks 400 pointer_chase"


@pytest.mark.parametrize("pmu", ["intel-smt", "amd-smt"])
@pytest.mark.usual(pmu="amd-smt")
def test_a_sibling_that_is_awake_takes_every_other_cycle(lab, pmu):
    guest = boot(lab, pmu=pmu, exact=True)
    guest.install_c(PROGRAMS / "bottlenecks.c")
    assert guest.run("cd /sys/devices/system/cpu; cat smt/active cpu0/topology/thread_siblings_list"
                     ).stdout == "1\n0-1\n"
    events = ["instructions:u", "cycles:u", "r023c:u" if pmu == "intel-smt" else "r1000060a0:u"]
    instructions, cycles, special = perf_stat(guest, events)
    # The sibling wakes for a tick now and then.
    assert (instructions, cycles) == (KNOWN["instructions"], approx(KNOWN["cycles"], rel=0.05))
    shared = cycles - KNOWN["cycles"]
    assert special == (approx((cycles - 2 * shared) / 100, abs=1) if pmu == "intel-smt" else 6 * shared)

    guest.run(BUSY_SIBLING)
    assert perf_stat(guest, events) == [KNOWN["instructions"], 2 * KNOWN["cycles"],
                                        0 if pmu == "intel-smt" else 6 * KNOWN["cycles"]]


@pytest.mark.thorough
def test_perf_sees_half_of_zens_slots_go_to_the_sibling(lab):
    guest = boot_for_metrics(lab, "amd-smt")
    guest.run(BUSY_SIBLING)
    found = new_perf.measure(guest, "PipelineL1,backend_bound_memory", CHASE, flags="--all-user --delay 5")
    for name, share in {"smt_contention": 1 / 2, "backend_bound": 10 / 23, "backend_bound_memory": 10 / 23,
                        "retiring": 3 / 46, "frontend_bound": 0, "bad_speculation": 0}.items():
        assert found[name] == approx(share, abs=0.015), name


@pytest.mark.thorough
def test_skylakes_shares_are_of_the_threads_own_slots(lab):
    guest = boot_for_metrics(lab, "intel-smt")
    for before in ("true", BUSY_SIBLING):
        guest.run(before)
        found = new_perf.measure(guest, "TopdownL1,tma_memory_bound", CHASE, flags="--all-user --delay 5")
        for name, share in {"tma_backend_bound": 20 / 23, "tma_memory_bound": 20 / 23, "tma_retiring": 3 / 23,
                            "tma_frontend_bound": 0, "tma_bad_speculation": 0}.items():
            assert found[name] == approx(share, abs=0.015), (before, name)


@pytest.mark.thorough
def test_any_thread_counts_give_the_whole_cores_shares(lab):
    """A halted thread must count its sibling's cycles and recovery, since perf halves the sum of both."""
    guest = boot_for_metrics(lab, "intel-smt")
    command = "taskset -c 0 bottlenecks 100 random_branch"
    found = new_perf.measure(guest, "tma_bad_speculation,tma_retiring", command, flags="--all-user -a")
    assert found["tma_bad_speculation"] == approx(10 / 21, abs=0.015)
    assert found["tma_retiring"] == approx(11 / 21, abs=0.015)


@pytest.mark.parametrize("pmu, event", [("intel-skid", "r08d1"), ("amd-skid", "rc860")])
@pytest.mark.thorough
def test_a_skid_of_100_cycles_passes_four_turns_of_a_loop(lab, pmu, event):
    """A turn of always_misses takes 25 cycles and misses once. Each sample reads its own counter."""
    guest = boot(lab, pmu=pmu, exact=True, cpus=1)
    Program(guest, "loads")
    guest.run(f"perf record -q -B -N --no-bpf-event --synth=no -o /tmp/data -e {event}:uS -c 1000 loads 20")
    readings = re.findall(r"value (\w+)", guest.run("perf report -D -i /tmp/data").stdout)
    # Linux takes the skid off the next period, so it does not add up. The program's start has misses too.
    assert [int(value, 16) for value in readings[1:40]] == [1000 * turn + 4 for turn in range(2, 41)]
