# SPDX-License-Identifier: GPL-2.0-or-later
"""Every arm64 design that we name, against the kernel's table for it."""

import json
import re

from arm64_tables import make_sysfs, read_table
from pmu_events import report_unchecked

# The choices of docs/events.md, the best first. An event counts only if those after its `+` are there too.
CHOICES = {
    "cycles": "cpu_cycles",
    "ref-cycles": "cnt_cycles",
    "instructions": "inst_retired",
    "loads": "ld_retired ld_spec",
    "stores": "st_retired st_spec",
    "branches": "br_retired pc_write_retired",
    "branch-misses": "br_mis_pred_retired br_mis_pred",
    "dcache-access": "l1d_cache",
    "dcache-miss": "l1d_cache_refill",
    "icache-access": "l1i_cache",
    "icache-miss": "l1i_cache_refill",
    "llc-access": "ll_cache_rd+ll_cache_miss_rd ll_cache+ll_cache_miss l3d_cache+l3d_cache_refill "
                  "l2d_cache+l2d_cache_refill",
    "llc-miss": "ll_cache_miss_rd+ll_cache_rd ll_cache_miss+ll_cache l3d_cache_refill+l3d_cache "
                "l2d_cache_refill+l2d_cache",
    "dtlb-miss": "dtlb_walk l2d_tlb_refill l1d_tlb_refill",
    "itlb-miss": "itlb_walk l1i_tlb_refill",
    "frontend-stall": "stall_frontend",
    "backend-stall": "stall_backend",
    "issued-ops": "op_spec inst_spec",
    "misaligned-access": "unaligned_ldst_retired unaligned_ldst_spec",
}
# Where the kernel's name for a part is not ours.
PART_NAMES = {"AmpereOne": "AMPERE1", "AmpereOneX": "AMPERE1A"}


def read_defines(header, pattern):
    """The numbers that a header defines, by the one group of the pattern."""
    found = re.findall(rf"#define {pattern}\s+(0x\w+)", header.read_text())
    return [(name, int(number, 16)) for name, number in found]


def expected_numbers(table):
    sound = {name: int(event["EventCode"], 16) for name, event in table.items() if "Errata" not in event}
    numbers = {}
    for portable, choices in CHOICES.items():
        for names in (choice.split("+") for choice in choices.split()):
            if all(name in sound for name in names):
                numbers.setdefault(portable, sound[names[0]])
    return numbers


def test_common_events_have_the_kernels_numbers(linux, ask):
    defines = read_defines(linux / "include/linux/perf/arm_pmuv3.h", r"ARMV8_[A-Z3]+_PERFCTR_(\w+)")
    theirs = {name.lower(): number for name, number in defines}
    ours = ask("arm64-common")
    assert ours and ours == {name: theirs.get(name) for name in ours}


def test_designs_have_the_kernels_part_numbers(linux, ask):
    header = linux / "arch/arm64/include/asm/cputype.h"
    implementers = dict(read_defines(header, r"ARM_CPU_IMP_(\w+)"))
    theirs = {}
    for macro, number in read_defines(header, r"(\w+_CPU_PART_\w+)"):
        maker, part = macro.split("_CPU_PART_")
        if maker in implementers:
            theirs[part] = implementers[maker] << 12 | number
    ours = ask("arm64-designs")
    assert ours == {name: theirs.get(PART_NAMES.get(name, name.upper().replace("-", "_"))) for name in ours}


def test_arm_designs_that_share_a_table_are_all_named(ask, arm64_tables):
    named = set(ask("arm64-designs").values())
    used = {arm64_tables.get(identity) for identity in named}
    assert [f"{identity:#x} ({name})" for identity, name in arm64_tables.items()
            if identity >> 12 == 0x41 and name in used and identity not in named] == []


def test_each_design_gets_the_best_event_of_its_table(linux, ask, arm64_tables, tmp_path):
    faults, unknown = {}, []
    designs = ask("arm64-designs")
    for design, identity in designs.items():
        table = read_table(linux, arm64_tables[identity]) if identity in arm64_tables else {}
        if "cpu_cycles" not in table:
            unknown.append(design)
            continue
        assert ask("arm64", make_sysfs(tmp_path / design, identity, table)) == design
        ours = {name: encoding["perf_config"] for name, encoding in ask("portable").items()}
        theirs = expected_numbers(table)
        faults |= {f"{design} {name}": f"{ours.get(name)}, not {theirs.get(name)}"
                   for name in sorted(ours.keys() | theirs.keys()) if ours.get(name) != theirs.get(name)}
    assert not faults, json.dumps(faults, indent=2)
    assert not {"Neoverse-N2", "Neoverse-V2"} & set(unknown)
    report_unchecked(linux, "the common events of these arm64 designs", unknown)
