# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the emulated precise event-based sampling to Linux's own driver and perf."""

import re
from collections import Counter
from typing import NamedTuple

import bounds
import pytest
from pmclab import new_perf
from test_model_ibs import CYCLES, INSTRUCTIONS, Program

SWEEPS, TURNS = 50, 2048  # Of programs/loads.c.


class Core(NamedTuple):
    pmu: str
    unit: str
    cpu: int
    driver_says: str
    loads: str  # With a place for the threshold.


CORES = {
    "skylake": Core("intel", "cpu", 0, "PEBS fmt3+", "cpu/mem-loads,ldlat=%d/upp"),
    "golden-cove": Core("intel-hybrid", "cpu_core", 0, "PEBS fmt4+-baseline",
                        "{cpu_core/mem-loads-aux/u,cpu_core/mem-loads,ldlat=%d/upp}"),
    "gracemont": Core("intel-hybrid", "cpu_atom", 1, "PEBS fmt4+-baseline",
                      "cpu_atom/mem-loads,ldlat=%d/upp"),
}


class Bench:
    """A stock guest, and so one with page-table isolation, that runs `loads` on one kind of core."""

    def __init__(self, lab, kernel, core):
        self.core = CORES[core]
        self.guest = lab.boot(kernel=kernel, pmu=self.core.pmu, exact=True, watchdog=False,
                              with_module=False, with_programs=False)
        self.guest.stop_perfs_throttle()
        self.loads = Program(self.guest, "loads")
        new_perf.install(self.guest)

    def record(self, flags, fields, command="record"):
        """A line for each sample."""
        self.guest.run(f"taskset -c {self.core.cpu} perf-6.12 {command} -q -B -N --no-bpf-event --synth=no "
                       f"-o /tmp/data {flags} loads {SWEEPS}")
        return self.script(fields)

    def script(self, fields):
        result = self.guest.run(f"perf-6.12 script -i /tmp/data --kallsyms /dev/null -F {fields}")
        return result.stdout.splitlines()

    def places(self, flags):
        """Samples by function and offset."""
        addresses = [int(line, 16) for line in self.record(flags, "ip")]
        return Counter((name, address - self.loads.symbols[name].start) for address in addresses
                       if (name := self.loads.name_of(address)) in CYCLES)

    def accesses(self, flags, command="record"):
        """Samples by function, array, kind, level and latency. Each must be at the function's only access."""
        found = Counter()
        for line in self.record(flags, "ip,addr,data_src,weight", command):
            address, *_, weight, ip = line.split()
            if (name := self.loads.name_of(int(ip, 16))) in CYCLES:
                assert int(ip, 16) == self.loads.symbols[name].start
                kind, level = re.search(r"\|OP (\S+)\|LVL (.+?)(?: or | hit|\|)", line).groups()
                found[name, self.loads.name_of(int(address, 16)), kind, level.replace("Local ", ""),
                      int(weight)] += 1
        return found


@pytest.fixture(scope="module", ids="-".join,
                params=[(kernel, core) for kernel in ("6.1", "6.12") for core in CORES])
def bench(module_lab, request):
    return Bench(module_lab, *request.param)


usually = pytest.mark.usual(bench=("6.12", "skylake"))


def one_in(period, events):
    """The event that overflows a counter only arms it, so a period is one longer than was asked."""
    return bounds.total(SWEEPS * events / (period + 1), 1)


@usually
def test_linux_accepts_it_under_page_table_isolation(bench):
    assert bench.core.driver_says in bench.guest.kernel_log()
    assert "page tables isolation: enabled" in bench.guest.kernel_log()


@usually
def test_precise_cycles_fall_on_the_load_that_waits(bench):
    period = 10006  # One more is a prime.
    places = bench.places(f"-e {bench.core.unit}/cycles/upp -c {period}")
    for function, cycles in CYCLES.items():
        assert sum(count for (name, _), count in places.items() if name == function) == one_in(period, cycles)
    in_loop = sum(count for (name, _), count in places.items() if name == "always_misses")
    assert places["always_misses", 0] / in_loop == bounds.share(21 / 25, in_loop)
    # Without PEBS those samples come one instruction late.
    late = bench.places(f"-e {bench.core.unit}/cycles/u -c {period + 1}")
    assert late["always_misses", 4] / in_loop == bounds.share(21 / 25, in_loop)


@usually
def test_precise_instructions_fall_evenly(bench):
    period = 2002
    places = bench.places(f"-e {bench.core.unit}/instructions/upp -c {period}")
    for function, instructions in INSTRUCTIONS.items():
        counts = [count for (name, _), count in places.items() if name == function]
        assert counts == [one_in(period, instructions / 5)] * 5


@usually
def test_loads_have_their_address_level_and_latency(bench):
    period = 1008
    misses = {("always_misses", "large_array", "LOAD", "RAM", 40): one_in(period, TURNS)}
    hits = {("always_hits", "small_array", "LOAD", "L1", 4): one_in(period, 3 * TURNS)}
    for threshold, expected in (3, misses | hits), (4, misses), (40, {}):
        assert dict(bench.accesses(f"-e '{bench.core.loads % threshold}' -d -W -c {period}")) == expected


@usually
def test_perf_mem_finds_slow_loads_and_stores(bench):
    found = bench.accesses("-c 1008", "mem record --all-user")
    assert {key[:4]: count for key, count in found.items()} == {
        ("always_misses", "large_array", "LOAD", "RAM"): one_in(1008, TURNS),
        ("only_stores", "small_array", "STORE", "L1"): one_in(1008, TURNS)}


@usually
def test_a_record_has_the_registers_after_its_instruction(bench):
    lines = bench.record(f"-e '{bench.core.loads % 30}' -d -c 1008 --intr-regs=dx,si,di", "ip,addr,iregs")
    array, checked = bench.loads.symbols["large_array"], 0
    for address, ip, *words in map(str.split, lines):
        if bench.loads.name_of(int(ip, 16)) == "always_misses":
            registers = {name: int(value, 0) for name, value in (word.split(":") for word in words)}
            offset = int(address, 16) - array.start
            assert registers == {"ABI": 2, "DX": len(array) - 1, "SI": offset, "DI": array.start}
            checked += 1
    assert checked == one_in(1008, TURNS)


@usually
def test_a_frequency_is_kept_in_the_kernel_too(bench):
    """Here Linux reloads the counter itself, and takes an interrupt for each record."""
    bench.guest.run(f"taskset -c {bench.core.cpu} perf-6.12 record -q -B -N --no-bpf-event --synth=no "
                    f"-o /tmp/data -e {bench.core.unit}/instructions/pp -F 10000 "
                    "dd if=/dev/zero of=/dev/null bs=1 count=30000")
    samples = [line.replace(":", "").split() for line in bench.script("time,ip")]
    steady = samples[len(samples) // 2:]
    # An instruction takes a nanosecond. Those of the NMIs are not counted, and are a few in a hundred.
    assert len(steady) / (float(steady[-1][0]) - float(steady[0][0])) == pytest.approx(10000, rel=0.1)
    assert {int(ip, 16) >> 63 for _, ip in samples} == {0, 1}
