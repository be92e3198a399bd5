# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the emulated PMU to Linux's own perf, which was written for the real ones."""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
ROUNDS, LINES = 100, 1024
LAB_FORGET = 0x4C414207


def known_counts(rounds):
    """What programs/known_counts.S does, by the rules in docs/internals/lab.md."""
    instructions = 8 + rounds * (2 + 7 * LINES + 3 + 5) + 5
    loads, stores = rounds * (3 * LINES + 1), rounds * (3 * LINES + 1 + 64)
    misses = rounds * (2 * LINES + 2)
    branch_misses = 2 * rounds + 2  # Each loop's first and last turn.
    code_misses = 3  # Its two lines, and the first again after it has emptied the caches.
    return {
        "instructions": instructions,
        "cycles": instructions + 64 * rounds + 20 * misses + 10 * branch_misses + 12 * code_misses,
        "rounds": 64 * rounds,
        "code-misses": code_misses,
        "branches": rounds * (LINES + 3),
        "branch-misses": branch_misses,
        "loads": loads,
        "stores": stores,
        "accesses": loads + stores,
        "misses": misses,
        "load-misses": rounds * LINES,
        "nothing": 0,
    }


KNOWN = known_counts(ROUNDS)

# Each is perf's name for an event, and what it counts.
COMMON = {name: name for name in ("instructions", "cycles", "branches", "branch-misses")}
SKYLAKE = COMMON | {
    "ref-cycles": "cycles", "L1-dcache-loads": "loads", "L1-dcache-stores": "stores",
    "L1-dcache-load-misses": "misses", "r83d0": "accesses", "r08d1": "load-misses",
    "r0283": "code-misses", "r00c2": "nothing",
}
ZEN_2 = COMMON | {
    "L1-dcache-loads": "accesses", "L1-dcache-load-misses": "misses", "r0129": "loads",
    "r0229": "stores", "r1060": "code-misses",
}
ZEN_4 = ZEN_2 | {"r0729": "accesses", "re860": "misses", "r100000120": "cycles", "r81d0": "nothing"}


def known_counts_flags(rounds):
    return ["-nostdlib", "-static", f"-DROUNDS={rounds}", f"-DLINES={LINES}",
            f"-DFORGET={LAB_FORGET}"]


def boot(lab, **choices):
    guest = lab.boot(with_module=False, with_programs=False, stock=False, **choices)
    guest.install_c(PROGRAMS / "known_counts.S", flags=known_counts_flags(ROUNDS))
    return guest


def perf_stat(guest, events, command="known_counts", cpu=0):
    """The counts, in the order of the events."""
    result = guest.run(f"taskset -c {cpu} perf stat -x';' -e {','.join(events)} {command}")
    counts = [line.split(";")[0] for line in result.stderr.splitlines()]
    return [int(count) if count.isdigit() else count for count in counts]


def assert_counts(guest, meanings, at_once, spelling="{}:u", cpu=0):
    names = list(meanings)
    for start in range(0, len(names), at_once):
        batch = names[start:start + at_once]
        counts = perf_stat(guest, map(spelling.format, batch), cpu=cpu)
        assert dict(zip(batch, counts)) == {name: KNOWN[meanings[name]] for name in batch}


def perf_samples(guest, events, period):
    """How many samples `perf record` takes of each event."""
    guest.run(f"taskset -c 0 perf record -q -B -N --no-bpf-event --synth=no -o /tmp/data "
              f"-e {','.join(f'{event}:u' for event in events)} -c {period} known_counts")
    lines = guest.run("perf script -i /tmp/data -F event").stdout.split()
    return [lines.count(f"{event}:u:") for event in events]


def driver_says(guest):
    """The name, version and number of general counters that Linux's driver found."""
    # The debug kernel's test of RCU can report in the middle of that line.
    log = re.sub(r"\n(Callback from .*\n)+", "", guest.kernel_log())
    found = re.search(r"Performance Events: (.*?) ?(?:Intel|AMD) PMU driver"
                      r".*?version: +(\d+).*?generic \w+: +(\d+)", log, re.DOTALL)
    return found[1], int(found[2]), int(found[3])


ACCEPTED = {
    "intel": (SKYLAKE, ("PEBS fmt3+, Skylake events, 32-deep LBR, full-width counters,", 4, 4)),
    "intel-v2": (SKYLAKE, ("Skylake events,", 2, 4)),
    "amd": (ZEN_2, ("Fam17h+ core perfctr,", 0, 6)),
    "amd-legacy": (ZEN_2, ("", 0, 4)),
    "amd-v2": (ZEN_4, ("Fam17h+ core perfctr,", 2, 6)),
}


@pytest.mark.parametrize("pmu", ACCEPTED)
@pytest.mark.usual(kernel="6.1", pmu="intel-v2")
def test_perf_accepts_the_pmu_and_counts_exactly(lab, kernel, pmu):
    events, found = ACCEPTED[pmu]
    guest = boot(lab, kernel=kernel, pmu=pmu)
    assert driver_says(guest) == found
    assert ("AMD IBS detected" in guest.kernel_log()) == (pmu in ("amd", "amd-v2"))
    assert_counts(guest, events, at_once=found[2])


@pytest.mark.parametrize("pmu", ["intel", "amd", "amd-v2", "amd-late"])
@pytest.mark.usual(pmu="intel")
def test_perf_gets_a_sample_for_each_period(lab, pmu):
    events, period = ["instructions", "branches"], 5000
    samples = perf_samples(boot(lab, pmu=pmu), events, period)
    assert samples == [KNOWN[event] // period for event in events]


def test_a_late_nmi_lengthens_each_period(lab):
    period, delay = 1000, 2000
    [samples] = perf_samples(boot(lab, pmu="amd-late"), ["cycles"], period)
    assert samples == pytest.approx(KNOWN["cycles"] / (period + delay), rel=0.1)


@pytest.mark.usual(kernel="6.1")
def test_each_core_of_a_hybrid_cpu_has_its_own_events(lab, kernel):
    guest = boot(lab, kernel=kernel, pmu="intel-hybrid")
    assert guest.run("cat /sys/devices/cpu_core/cpus /sys/devices/cpu_atom/cpus").stdout == "0\n1\n"
    assert "LBR" not in driver_says(guest)[0]
    events = {"r00c0": "instructions", "r003c": "cycles", "r81d0": "loads", "r08d1": "load-misses"}
    assert_counts(guest, events | {"r0151": "misses"}, 5, "cpu_core/{}/u", cpu=0)
    assert_counts(guest, events | {"r0151": "nothing"}, 5, "cpu_atom/{}/u", cpu=1)


@pytest.mark.thorough
def test_perf_counts_through_the_aliases_of_version_6(lab):
    guest = boot(lab, pmu="intel-v6")
    assert driver_says(guest)[1] == 6
    assert_counts(guest, COMMON, 4)


def test_perf_counts_across_the_wraps_of_a_narrow_counter(lab):
    guest = boot(lab, pmu="intel-narrow")
    assert re.search(r"bit width: +24\n", guest.kernel_log())
    guest.install_c(PROGRAMS / "known_counts.S", flags=known_counts_flags(rounds=8 * ROUNDS))
    cycles = known_counts(8 * ROUNDS)["cycles"]
    assert cycles > 2 << 24
    assert perf_stat(guest, ["cycles:u"]) == [cycles]


@pytest.mark.parametrize("pmu", ["intel", "amd"])
@pytest.mark.usual(pmu="intel")
def test_skipped_instructions_wrap_a_wide_counter(lab, pmu):
    guest = boot(lab, pmu=pmu)
    guest.install_c(PROGRAMS / "skip_ahead.c")
    [count] = perf_stat(guest, ["instructions:u"], "skip_ahead")
    assert 0 < count - (1 << 50) < 1_000_000


def test_the_crystal_ticks_once_in_100_cycles(lab):
    [ticks] = perf_stat(boot(lab), ["bus-cycles:u"])
    assert ticks - KNOWN["cycles"] // 100 in (0, 1)


@pytest.mark.parametrize("pmu, verdict", [
    ("intel-firmware", "the BIOS has corrupted hw-PMU resources"),
    ("amd-firmware", "the BIOS has corrupted hw-PMU resources"),
    ("intel-drops-writes", "PMU not available due to virtualization"),
    ("amd-drops-writes", "PMU not available due to virtualization"),
    ("none", "no PMU driver, software events only"),
])
@pytest.mark.usual(pmu="intel-drops-writes")
@pytest.mark.usual(pmu="amd-firmware")
def test_linux_recognises_a_pmu_that_is_unfit(lab, pmu, verdict):
    guest = boot(lab, pmu=pmu)
    assert verdict in guest.kernel_log()


def test_a_pmu_that_drops_nmis_counts_but_takes_no_samples(lab):
    guest = boot(lab, pmu="intel-drops-nmis")
    assert_counts(guest, COMMON, 4)
    assert perf_samples(guest, ["instructions"], 5000) == [0]


def test_reserved_bits_and_absent_counters_fault(lab):
    guest = boot(lab)
    guest.modprobe("msr", "allow_writes=on")
    for access in ("wrmsr 0x186 0x100000000", "wrmsr 0x4c1 0x1000000000000", "wrmsr 0x38e 0",
                   "wrmsr 0x38f 0x10", "rdmsr 0x18a"):
        assert "Input/output error" in guest.run(f"lab-cpu 0 {access}", check=False).stderr, access
    narrow_write = guest.run("lab-cpu 0 wrmsr 0xc1 0x1280000000; lab-cpu 0 rdmsr 0x4c1")
    assert narrow_write.stdout == "0xffff80000000\n"


@pytest.mark.parametrize("pmu, accesses", [("intel", 7), ("amd", 2)])
@pytest.mark.usual(pmu="amd")
def test_nmi_cost_sees_each_of_perfs_nmis(lab, pmu, accesses):
    guest = boot(lab, pmu=pmu)
    guest.run("nmi-cost")
    [samples] = perf_samples(guest, ["instructions"], 5000)
    cost = guest.run("nmi-cost").json()
    assert cost["nmis"] == samples
    assert cost["msr_accesses"] == pytest.approx(accesses, abs=0.1)
    assert cost["instructions"] > 500
    assert guest.run("nmi-cost").json() == {"nmis": 0, "instructions": 0, "msr_accesses": 0}


def test_perf_tells_a_kvm_guests_instructions_from_its_hosts(lab):
    guest = boot(lab, pmu="amd")
    if not guest.kernel.has_module("kvm-amd"):
        pytest.skip("this kernel has no KVM")
    guest.modprobe("kvm-amd")
    guest.install_c(PROGRAMS / "kvm_spin.c")
    turns = 1_000_000
    inside, outside = perf_stat(guest, ["instructions:G", "instructions:uH"], f"kvm_spin {turns}")
    assert inside == 2 * turns + 1
    assert 0 < outside < turns
