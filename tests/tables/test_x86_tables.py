# SPDX-License-Identifier: GPL-2.0-or-later
"""Every x86 model that we name, against the kernel's table for it."""

import functools
import json
import operator
import re

import pytest
from pmu_events import report_unchecked
from x86_spellings import NOT_IN_TABLES, PORTABLE, PRECISE
from x86_tables import AMD, INTEL, expected_select, select_of, table_names

PERF_TYPE_RAW = 4


def test_models_that_share_a_table_share_a_design(linux, designs):
    """So no model is missing beside its siblings, or taken for another generation."""
    by_table = {}
    for cpu, design in designs.items():
        for name in table_names(linux, cpu):
            by_table.setdefault(name, {}).setdefault(design, []).append(f"{cpu.model:#x}")
    for name, models_by_design in by_table.items():
        assert len(models_by_design) == 1, f"{name}: {models_by_design}"
    for generation in range(1, 6):
        assert list(by_table[f"amdzen{generation}"]) == [f"Zen {generation}"]

    unknown = [f"{cpu} ({design})" for cpu, design in designs.items()
               if design and not table_names(linux, cpu)]
    report_unchecked(linux, "these x86 models", unknown)


@pytest.mark.parametrize("form, spellings", [("portable", PORTABLE), ("precise", PRECISE)],
                         ids=["portable", "precise"])
def test_each_event_is_encoded_as_in_the_table(linux, ask, cores, form, spellings):
    faults, without_width = {}, set()
    for cpu, table in cores:
        ask("x86", *cpu, table.core_type)
        events = ask(form)
        assert "cycles" in events or (form, cpu.vendor) == ("precise", AMD)
        for name, encoding in events.items():
            if (table.name, name) in NOT_IN_TABLES:
                continue
            theirs, left_open = expected_select(table, spellings[name])
            if left_open:
                without_width.add(table.name)
            if encoding["select"] & ~left_open != theirs:
                faults.setdefault(f"{table.name} {name}",
                                  f"{encoding['select']:#x} on {cpu}, not {theirs and hex(theirs)}")
    assert not faults, json.dumps(faults, indent=2)
    report_unchecked(linux, "the issue width of these cores", sorted(without_width))


def test_no_event_is_put_on_a_counter_that_cannot_count_it(ask, cores):
    """This takes every event of the tables, since any can be named by its code."""
    faults = {}
    for cpu, table in {table.name: (cpu, table) for cpu, table in cores if cpu.vendor == INTEL}.values():
        ask("x86", *cpu, table.core_type)
        # Only the kernel's driver counts the events that take a second register.
        counters = {name: sum(1 << int(counter) for counter in event["Counter"].split(","))
                    for name, event in table.events.items()
                    if event["Counter"][0].isdigit() and "MSRIndex" not in event}
        # Without PEBS, the driver too keeps this on counter 1, whatever its counter mask.
        counters.pop("INST_RETIRED.TOTAL_CYCLES_PS", None)
        present = functools.reduce(operator.or_, counters.values())
        for name, theirs in counters.items():
            select = select_of(table.events[name])
            if (ours := ask("raw", select)["counters"] & present) & ~theirs:
                faults[f"{table.name} {name}"] = f"{select:#x} on counters {ours:#x}, not {theirs:#x}"
    assert not faults, json.dumps(faults, indent=2)


def generic_amd_events(linux, array):
    """The codes that one of the driver's arrays gives perf's generic events, under our names."""
    source = (linux / "arch/x86/events/amd/core.c").read_text()
    rows = re.search(rf" {array}\[\w+\] =\s+{{(.*?)}};", source, re.DOTALL)[1]
    codes = {name: int(code, 16) for name, code in re.findall(r"PERF_COUNT_HW_(\w+)\]\s+= (0x\w+)", rows)}
    return {"cycles": codes["CPU_CYCLES"], "instructions": codes["INSTRUCTIONS"],
            "branches": codes["BRANCH_INSTRUCTIONS"], "branch-misses": codes["BRANCH_MISSES"]}


def test_other_amd_and_hygon_models_get_only_what_every_generation_counts_alike(linux, ask, designs):
    """The tables begin with Zen, so this goes by the kernel's driver."""
    alike = generic_amd_events(linux, "amd_perfmon_event_map")
    assert alike == generic_amd_events(linux, "amd_zen1_perfmon_event_map")
    for cpu, design in designs.items():
        if cpu.vendor == INTEL or (design and cpu.vendor == AMD and cpu.family >= 0x17):
            continue
        ask("x86", *cpu, 0)
        ours = {name: (encoding["select"], encoding["perf_type"], encoding["perf_config"])
                for name, encoding in ask("portable").items()}
        assert ours == {name: (code, PERF_TYPE_RAW, code) for name, code in alike.items()}, str(cpu)
