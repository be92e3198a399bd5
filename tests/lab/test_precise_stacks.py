# SPDX-License-Identifier: GPL-2.0-or-later
"""The stacks of precise samples, against a program whose every stack is known."""

import collections

import pytest
from call_stacks import stacks_in
from measuring import PROGRAMS, report
from pmclab import programs

SOURCES = {"kernel": "--backend kernel", "perf": "--source perf"}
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


def loads_by_level(guest, flags):
    rows = report(guest, f"--by level --function walk {flags}")["events"][0]["rows"]
    return {row["level"]: row["samples"] for row in rows}


@pytest.mark.parametrize("stacks", ["unwind", "fp"])
@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.parametrize("pmu", ["amd", "amd-late"])
@pytest.mark.usual(kernel="6.12", pmu="amd-late", way="kernel", stacks="unwind")
@pytest.mark.usual(kernel="6.1", pmu="amd-late", way="perf", stacks="unwind")
def test_a_stack_is_true_or_says_that_it_is_not_whole(lab, kernel, pmu, way, stacks):
    guest = boot(lab, stacks, kernel=kernel, pmu=pmu)
    guest.run(f"pmcctl record {SOURCES[way]} -e cycles:p -c 60016 --stacks {stacks} --raw /tmp/raw"
              " -o /var/lib/pmcd -- skidding_calls 1500")
    found = list(stacks_in(guest.run("cat /tmp/raw").stdout))
    seen, joined = collections.Counter(), collections.Counter()
    for stack in found:
        if stack.mode == "user" and stack.names[0] in CALLERS:
            seen[stack.names[0]] += 1
            if len(stack.names) > 1 and not (stacks == "fp" and stack.truncated):
                assert own_callers(stack) in CALLERS[stack.names[0]], stack
                assert "[kernel]" not in stack.modules
            else:
                assert stack.truncated
            joined[stack.names[0]] += own_callers(stack) in CALLERS[stack.names[0]]
        elif stack.names[0].endswith("sys_getppid") and not stack.truncated:
            assert own_callers(stack) == ["asking", "right", "main"], stack
    print(seen, joined)
