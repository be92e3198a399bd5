# SPDX-License-Identifier: GPL-2.0-or-later
"""The stacks of precise samples, against a program whose every stack is known."""

import collections

import pytest
from call_stacks import assert_nearly_all, stacks_in
from measuring import PROGRAMS, report
from pmclab import programs

SOURCES = {"kernel": "--backend kernel", "perf": "--source perf"}
SKIDS = {"amd": 0, "amd-late": 2000, "intel-skid": 100}  # In cycles.
LASTING_CYCLES = 39000
CALLERS = {
    "walk": [["left", "main"], ["right", "main"]], "brief": [["left", "main"]], "lasting": [["left", "main"]],
    "opening": [["right", "main"]], "closing": [["opening", "right", "main"]], "asking": [["right", "main"]],
    "left": [["main"]], "right": [["main"]],
}


def boot(lab, stacks, **choices):
    guest = lab.boot(exact=True, **choices)
    flags = ["-no-pie", "-fno-omit-frame-pointer" if stacks == "fp" else "-fomit-frame-pointer"]
    guest.install(programs.compile_c([PROGRAMS / "skidding_calls.c"], flags))
    guest.run("insmod pmcsample.ko")
    guest.stop_perfs_throttle()
    return guest


def own_callers(stack):
    return [name for name, module in zip(stack.names[1:], stack.modules[1:])
            if module == "skidding_calls" and name != "_start"]


def is_joined(stack):
    return own_callers(stack) in CALLERS[stack.names[0]]


def check_stacks(found, follows_frame_pointers):
    """Returns those in the program's functions, by function."""
    by_function = collections.defaultdict(list)
    for stack in found:
        if stack.mode == "user" and stack.names[0] in CALLERS:
            by_function[stack.names[0]].append(stack)
            assert "[kernel]" not in stack.modules
            if not stack.truncated:
                assert is_joined(stack), stack
            elif not follows_frame_pointers:  # Those may pass over a caller, as for any event.
                assert len(stack.names) == 1 or is_joined(stack), stack
        elif stack.names[0].endswith("sys_getppid") and not stack.truncated:
            assert own_callers(stack) == ["asking", "right", "main"], stack
    return by_function


def loads_by_level(guest, caller):
    rows = report(guest, f"--by level --function walk --under {caller}")["events"][0]["rows"]
    return collections.Counter({row["level"]: row["samples"] for row in rows})


@pytest.mark.parametrize("stacks", ["unwind", "fp"])
@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.parametrize("pmu", SKIDS)
@pytest.mark.usual(kernel="6.12", pmu="amd-late", way="kernel", stacks="unwind")
@pytest.mark.usual(kernel="6.1", pmu="intel-skid", way="perf", stacks="unwind")
def test_a_stack_is_true_or_says_that_it_is_not_whole(lab, kernel, pmu, way, stacks):
    guest = boot(lab, stacks, kernel=kernel, pmu=pmu)
    event = "cycles:p -c 100016" if pmu.startswith("amd") else "mem-loads -c 14009"
    guest.run(f"pmcctl record {SOURCES[way]} -e {event} --stacks {stacks} --raw /tmp/raw"
              " -o /var/lib/pmcd -- skidding_calls 1200")
    by_function = check_stacks(stacks_in(guest.run("cat /tmp/raw").stdout), stacks == "fp")
    lasting = by_function["lasting"]
    assert_nearly_all(lasting, is_joined, exceptions=SKIDS[pmu] / LASTING_CYCLES + 1 / 1000)
    if pmu == "amd-late":
        assert by_function["brief"] and not any(map(is_joined, by_function["brief"]))
        assert by_function["opening"] and all(map(is_joined, by_function["opening"]))

    left, right = loads_by_level(guest, "left"), loads_by_level(guest, "right")
    assert left["memory"] > 20 and left["L1"] <= 1
    assert right["L1"] > 10 and right["memory"] <= 1
    callers = report(guest, "--callers closing --depth 2")["events"][0]["rows"]
    assert {"opening", "right"} <= {row["function"] for row in callers}


@pytest.mark.parametrize("way, build", [("kernel", "unwind"), ("perf", "unwind"), ("perf", "fp")])
@pytest.mark.thorough
def test_adaptive_pebs_unwinds_with_frame_pointers_and_without(lab, way, build):
    """The perf source has no registers there."""
    guest = boot(lab, build, pmu="intel-hybrid")
    guest.run(f"pmcctl record {SOURCES[way]} -e cycles:pu -c 100003 --stacks unwind --raw /tmp/raw"
              " -- skidding_calls 600")
    by_function = check_stacks(stacks_in(guest.run("cat /tmp/raw").stdout), False)
    assert_nearly_all(by_function["lasting"] + by_function["closing"] + by_function["walk"], is_joined)
