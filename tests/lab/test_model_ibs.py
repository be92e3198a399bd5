# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the emulated instruction-based sampling to Linux's own perf."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import bounds
import pytest
from pmclab import programs

PROGRAMS = Path(__file__).parent / "programs"
MISS_CYCLES = 20

# What programs/loads.c does in a sweep.
INSTRUCTIONS = {"always_misses": 5 * 2048, "always_hits": 15 * 2048, "only_stores": 5 * 2048}
CYCLES = INSTRUCTIONS | {"always_misses": (5 + MISS_CYCLES) * 2048}


class Access(NamedTuple):
    ip: int
    kind: str
    level: str
    weight: int
    address: int
    physical: int


class Program:
    """One that runs at its link address, where nm says that its symbols are."""

    def __init__(self, guest, name):
        file = programs.compile_c([PROGRAMS / f"{name}.c"], ["-static"])
        guest.install(file)
        listing = subprocess.run(["nm", "-S", file], check=True, capture_output=True, text=True).stdout
        self.symbols = {symbol: range(int(start, 16), int(start, 16) + int(size, 16))
                        for start, size, symbol in re.findall(r"^(\w+) (\w+) [TB] (\w+)$", listing, re.M)}

    def name_of(self, address):
        return next((name for name, span in self.symbols.items() if address in span), None)


@pytest.fixture(scope="module", params=[("6.1", "amd"), ("6.12", "amd"), ("6.12", "amd-v2")], ids="-".join)
def guest(module_lab, request):
    return boot(module_lab, *request.param)


def boot(lab, kernel, pmu):
    return lab.boot(kernel=kernel, pmu=pmu, with_module=False, with_programs=False, stock=False)


def record(guest, flags, command):
    """By CPU, because Linux 6.1 cannot have IBS follow a task."""
    guest.run(f"taskset -c 1 perf record -q -B -N --no-bpf-event --synth=no -o /tmp/data -C 0 {flags} "
              f"taskset -c 0 {command}")
    assert "NMI received for unknown reason" not in guest.kernel_log()


def script(guest, fields):
    """A line for each sample in `loads`. The kernel is left unnamed, which saves time."""
    result = guest.run(f"perf script -i /tmp/data --kallsyms /dev/null --comms loads -F {fields}")
    return result.stdout.splitlines()


def record_loads(guest, flags, period, sweeps=100):
    """Returns the periods in each event of a sweep. The debug kernel's longer NMIs need longer periods."""
    scale = 4 if guest.kernel.debug else 1
    record(guest, f"{flags} -c {period * scale}", f"loads {sweeps * scale}")
    return sweeps / period


def assert_in_proportion(loads, addresses, events_per_sweep, periods_per_event):
    found = Counter(name for name in map(loads.name_of, addresses) if name in events_per_sweep)
    events = sum(events_per_sweep.values())
    for name, count in events_per_sweep.items():
        # The handler's part of a period varies a little from loop to loop.
        assert found[name] / found.total() == bounds.share(count / events, found.total(), 1, allowance=0.02)
    # Linux restarts the count before its NMI ends, so the handler uses up a part of each period.
    assert 0.95 < found.total() / (events * periods_per_event) < 1.25


def parse_access(line):
    address, *_, weight, ip, physical = line.split()
    kind, level = re.search(r"\|OP (\S+)\|LVL (.+?)(?: or | hit|\|)", line).groups()
    return Access(int(ip, 16), kind, level, int(weight), int(address, 16), int(physical, 16))


def share_of_the_missing_load(guest, event, events_per_sweep, sweeps):
    """Checks what samples say of each access, and returns that load's share and its loop's samples."""
    loads = Program(guest, "loads")
    periods = record_loads(guest, f"-e {event} -d -W --phys-data", 12000, sweeps)
    samples = [parse_access(line) for line in script(guest, "ip,addr,data_src,weight,phys_addr")]
    assert_in_proportion(loads, [sample.ip for sample in samples], events_per_sweep, periods)

    for function, array, expected in [("always_misses", "large_array", ("LOAD", "Local RAM", MISS_CYCLES)),
                                      ("always_hits", "small_array", ("LOAD", "L1", 0)),
                                      ("only_stores", "small_array", ("STORE", "L1", 0))]:
        code = loads.symbols[function]
        first = [sample for sample in samples if sample.ip == code.start]
        seen = Counter((sample.kind, sample.level, sample.weight) for sample in first)
        # Another task on this CPU may evict a line now and then.
        assert len(first) - seen[expected] <= bounds.most(len(first), 1 / 1000), (function, seen)
        assert {loads.name_of(sample.address) for sample in first} == {array}
        assert len({sample.address for sample in first}) > 1
        assert all(sample.physical and (sample.physical - sample.address) % 4096 == 0 for sample in first)
        assert {sample.kind for sample in samples if sample.ip in code[1:-1]} == {"N/A"}

    code = loads.symbols["always_misses"]
    in_loop = [sample.ip for sample in samples if sample.ip in code]
    return in_loop.count(code.start) / len(in_loop), len(in_loop)


@pytest.mark.usual(guest=("6.12", "amd"))
def test_sampling_by_cycles_favours_the_load_that_waits(guest):
    """The load has 21 of a turn's 25 cycles. A sample falls on one of 16 cycles in a row, and which 16
    depends on the length of the kernel's handler. At least 12 of them are the load's."""
    share, samples = share_of_the_missing_load(guest, "ibs_op//", CYCLES, sweeps=100)
    assert share >= bounds.share(12 / 16, samples).low


@pytest.mark.usual(guest=("6.12", "amd-v2"))
def test_sampling_by_ops_treats_all_instructions_alike(guest):
    share, samples = share_of_the_missing_load(guest, "ibs_op/cnt_ctl=1/", INSTRUCTIONS, sweeps=700)
    assert share == bounds.share(1 / 5, samples)


@pytest.mark.usual(guest=("6.12", "amd-v2"))
def test_linux_serves_precise_cycles_through_ibs(guest):
    loads = Program(guest, "loads")
    periods = record_loads(guest, "-e cycles:p", 32000)
    addresses = [int(line, 16) for line in script(guest, "ip")]
    assert_in_proportion(loads, addresses, CYCLES, periods)
    # A counter would blame the instruction after it.
    assert Counter(addresses).most_common(1)[0][0] == loads.symbols["always_misses"].start


@pytest.mark.usual(guest=("6.12", "amd-v2"))
def test_fetches_are_sampled_in_proportion(guest):
    loads = Program(guest, "loads")
    periods = record_loads(guest, "-e ibs_fetch/rand_en=1/", 16000)
    assert_in_proportion(loads, [int(line, 16) for line in script(guest, "ip")], INSTRUCTIONS, periods)


@pytest.mark.usual(guest=("6.1", "amd"))
def test_three_samplers_share_the_nmi(guest):
    Program(guest, "loads")
    periods = record_loads(guest, "-e ibs_op//,ibs_fetch//,instructions", 48000)
    found = Counter(line.strip() for line in script(guest, "event"))
    assert len(found) == 3 and min(found.values()) > 0.95 * periods * sum(INSTRUCTIONS.values())


@pytest.mark.thorough
def test_perf_decodes_the_outcome_of_each_branch(guest):
    edges = Program(guest, "edges")
    record(guest, "-e ibs_op// -c 24000 -R", "edges 70000")
    dump = guest.run("perf report -D -i /tmp/data --kallsyms /dev/null").stdout
    outcomes = set()
    for sample in dump.split("IbsOpRip:")[1:]:
        source = edges.name_of(int(sample.split()[0], 16))
        target = re.search(r"IbsBrTarget:\s+(\w+)", sample)
        if source in ("guessing", "hot_leaf") and "BrnRet 1" in sample and "thread: edges" in sample:
            flags = [name for name in ("OpBrnTaken", "OpBrnMisp", "OpReturn") if f"{name} 1" in sample]
            outcomes.add((source, target and edges.name_of(int(target[1], 16)), *flags))
    rare = ("guessing", "landing", "OpBrnTaken")
    assert outcomes - {rare} == {("guessing", "guessing", "OpBrnTaken", "OpBrnMisp"),
                                 ("guessing", None, "OpBrnMisp"),
                                 ("hot_leaf", "hot_caller", "OpBrnTaken", "OpReturn")}


@pytest.mark.thorough
def test_a_late_nmi_does_not_blur_the_sample(lab):
    guest = boot(lab, "6.12", "amd-late")
    loads = Program(guest, "loads")
    record(guest, "-e ibs_op// -c 32000 -d", "loads 30")
    samples = [[int(word, 16) for word in line.split()] for line in script(guest, "ip,addr")]
    blamed = {ip for address, ip in samples if address in loads.symbols["large_array"] and loads.name_of(ip)}
    assert blamed == {loads.symbols["always_misses"].start}


@pytest.mark.thorough
def test_zen_4_can_keep_only_the_ops_that_miss(lab):
    guest = boot(lab, "6.12", "amd-v2")
    loads = Program(guest, "loads")
    record(guest, "-e ibs_op/l3missonly=1/ -c 32000", "loads 30")
    addresses = {int(line, 16) for line in script(guest, "ip")}
    in_loops = {ip for ip in addresses if any(ip in loads.symbols[name][:-1] for name in CYCLES)}
    assert in_loops == {loads.symbols["always_misses"].start}
