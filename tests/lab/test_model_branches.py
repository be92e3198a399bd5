# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the emulated last-branch records to Linux's own perf."""

from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest

PROGRAMS = Path(__file__).parent / "programs"
DEPTH = 32
KERNEL_START = 1 << 63


class Edge(NamedTuple):
    kind: str  # As perf's --branch-filter calls it.
    per_turn: float
    cycles: dict[str, int]  # Since the branch before, when Predicted or Mispredicted.
    mispredicted: float = 0


# What programs/edges.c does. Where the branch before varies, the cycles are left out.
EDGES = {
    ("hot_caller", "hot_leaf"): Edge("call", 6, {}),
    ("hot_leaf", "hot_caller"): Edge("any_ret", 6, {"P": 1}),
    ("hot_caller", "hot_caller"): Edge("cond", 5, {"P": 2, "M": 12}, 1 / 5),
    ("warm_caller", "warm_leaf"): Edge("ind_call", 3, {}),
    ("warm_leaf", "warm_caller"): Edge("any_ret", 3, {"P": 1}),
    ("warm_caller", "warm_caller"): Edge("cond", 2, {"P": 2, "M": 12}, 1 / 2),
    ("drive", "hot_caller"): Edge("call", 1, {"P": 1}),
    ("hot_caller", "drive"): Edge("any_ret", 1, {"P": 13}),  # The loop's end is mispredicted too.
    ("drive", "warm_caller"): Edge("call", 1, {"P": 1}),
    ("warm_caller", "drive"): Edge("any_ret", 1, {"P": 13}),
    ("drive", "relay"): Edge("call", 1, {"P": 1}),
    ("relay", "guessing"): Edge("jump", 1, {"P": 1}),
    ("guessing", "guessing"): Edge("cond", 1 / 2, {"M": 12}, 1),
    ("guessing", "landing"): Edge("ind_jmp", 1, {}),
    ("landing", "drive"): Edge("any_ret", 1, {"P": 1}),
    ("drive", "drive"): Edge("cond", 1, {"P": 2}),
}
FUNCTIONS = {source for source, _ in EDGES}


class Branch(NamedTuple):
    source: str
    target: str
    verdict: str
    cycles: int

    @property
    def edge(self):
        return self.source.partition("+")[0], self.target.partition("+")[0]


@pytest.fixture(scope="module")
def guest(module_lab, kernel):
    booted = module_lab.boot(kernel=kernel, pmu="intel", with_module=False, with_programs=False,
                             stock=False)
    booted.install_c(PROGRAMS / "edges.c", flags=["-static"])
    return booted


def record(guest, flags, command, field):
    """The branches of each sample, the latest first. The kernel is left unnamed, which saves time."""
    guest.run(f"perf record -q -B -N --no-bpf-event --synth=no -o /tmp/data {flags} {command}")
    lines = guest.run(f"perf script -i /tmp/data --kallsyms /dev/null -F {field}").stdout.splitlines()
    samples = [[word.split("/") for word in line.split()] for line in lines]
    return [[Branch(*parts[:3], int(parts[5])) for parts in sample] for sample in samples]


def record_edges(guest, flags, samples):
    """Those samples that lie wholly within the loop."""
    turns = samples * 110  # About a period, which is a prime so that samples fall all over the loop.
    found = record(guest, f"-e instructions:u -c 5801 {flags}", f"edges {turns}", "brstacksym")
    inside = [sample for sample in found if sample and all({*each.edge} <= FUNCTIONS for each in sample)]
    assert len(inside) > samples / 2
    return inside


@pytest.mark.usual(kernel="6.12")
def test_perf_reads_a_programs_edges(guest):
    samples = record_edges(guest, "-b", samples=300)
    assert max(map(len, samples)) == DEPTH
    branches = [branch for sample in samples for branch in sample]
    taken = Counter(branch.edge for branch in branches)
    missed = Counter(branch.edge for branch in branches if branch.verdict == "M")
    assert taken.keys() == EDGES.keys()
    per_turn = sum(edge.per_turn for edge in EDGES.values())
    for names, edge in EDGES.items():
        # Nothing is random here: the samples go evenly round the loop, and end part of the way through it.
        assert taken[names] / len(branches) == pytest.approx(edge.per_turn / per_turn, rel=0.15), names
        slack = 0.03 if 0 < edge.mispredicted < 1 else 0
        assert missed[names] / taken[names] == pytest.approx(edge.mispredicted, abs=slack), names
        for verdict, cycles in edge.cycles.items():
            seen = Counter(each.cycles for each in branches if (each.edge, each.verdict) == (names, verdict))
            assert seen.most_common(1)[0][0] == cycles, names

    # Each branch leaves the function that the one before entered, and a call enters at the start.
    for sample in samples:
        assert all(later.edge[0] == earlier.edge[1] for later, earlier in zip(sample, sample[1:]))
    assert {each.target for each in branches if each.edge[1] == "hot_leaf"} == {"hot_leaf+0x0"}
    assert {each.source for each in branches if each.edge[1] == "hot_leaf"} == {"hot_caller+0x5"}


@pytest.mark.thorough
def test_the_records_keep_only_the_chosen_kind(guest):
    for kind in ("cond", "call", "ind_call", "any_ret", "ind_jmp"):
        samples = record_edges(guest, f"-j {kind},u", samples=20)
        assert {branch.edge for sample in samples for branch in sample} == {
            names for names, edge in EDGES.items() if edge.kind == kind}
        # Had Linux done the filtering, few entries would be left.
        assert max(map(len, samples)) == DEPTH, kind


@pytest.mark.thorough
def test_the_records_keep_only_what_ends_in_the_chosen_privilege(guest):
    def crossings(privilege):
        """Whether each branch starts in the kernel, and whether it ends there."""
        samples = record(guest, f"-e instructions -c 100003 -j any,{privilege}",
                         "dd if=/dev/zero of=/dev/null bs=1 count=1000", "brstack")
        assert median(map(len, samples)) > DEPTH / 2  # So it is not Linux that filters.
        return {(int(branch.source, 16) >= KERNEL_START, int(branch.target, 16) >= KERNEL_START)
                for sample in samples for branch in sample if int(branch.target, 16)}

    assert crossings("u,k") == {(False, False), (False, True), (True, True), (True, False)}
    assert crossings("k") == {(True, True), (False, True)}
    # The hardware records the returns from the kernel too, but Linux may withhold them.
    assert crossings("u") - {(True, False)} == {(False, False)}


@pytest.mark.usual(kernel="6.12")
def test_the_records_freeze_at_the_overflow(guest):
    """Otherwise the latest branches would be those of the NMI's handler."""
    samples = record(guest, "-e instructions:u -c 5801 -j any,u,k", "edges 5000", "brstack")
    latest_in_user = [int(sample[0].target, 16) < KERNEL_START for sample in samples]
    assert len(samples) > 40 and sum(latest_in_user) > 0.9 * len(samples)
    assert len({sample[0].source for sample in samples}) > len(EDGES) / 2  # They thaw again.


@pytest.mark.thorough
def test_the_records_serve_as_a_call_stack(guest):
    samples = record(guest, "-e instructions:u -c 5801 --call-graph lbr", "edges 15000", "brstacksym")
    stacks = {tuple(branch.edge[1] for branch in sample) for sample in samples}
    from_drive = {stack[:stack.index("drive")] for stack in stacks if "drive" in stack}
    assert from_drive == {(), ("hot_caller",), ("hot_leaf", "hot_caller"), ("warm_caller",),
                          ("warm_leaf", "warm_caller"), ("relay",)}
