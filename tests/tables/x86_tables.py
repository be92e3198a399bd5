# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the kernel's table of events for an x86 CPU."""

import functools
import operator
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pmu_events import Entry, folder_of, read_entries, read_mapfile

INTEL = "GenuineIntel"
AMD = "AuthenticAMD"
HYGON = "HygonGenuine"
CORE_TYPES = {"cpu_core": 0, "cpu_atom": 1, "cpu_lowpower": 2}
COUNTER_MASK_SHIFT = 24
COUNTER_MASK = 0xff << COUNTER_MASK_SHIFT
# Where each field of an event lies in the select register. AMD's codes go on at bit 32.
FIELD_SHIFTS = {"UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23,
                "CounterMask": COUNTER_MASK_SHIFT, "UMaskExt": 40}


class Model(NamedTuple):
    vendor: str
    family: int
    model: int

    def __str__(self) -> str:
        return f"{self.vendor} {self.family:#x}/{self.model:#x}"


@dataclass
class Table:
    """The events of one type of core."""

    name: str
    core_type: int
    events: dict[str, Entry]
    metrics: dict[str, str]

    def issue_width(self) -> int | None:
        """The slots of a cycle, where a top-down metric states them."""
        formula = self.metrics.get("total_dispatch_slots", self.metrics.get("tma_frontend_bound", ""))
        found = re.search(r"(\d+) \* (\w+@)?(ls_not_halted_cyc|CPU_CLK_UNHALTED\.CORE)", formula)
        return int(found[1]) if found else None


def select_of(event: Entry) -> int:
    def number(field: str) -> int:
        return int(event.get(field, "0").split(",")[0], 0)

    code = number("EventCode")
    return code & 0xff | code >> 8 << 32 | sum(number(field) << at for field, at in FIELD_SHIFTS.items())


def expected_select(table: Table, spellings: list[str]) -> tuple[int | None, int]:
    """The select register, and the bits of it that the table leaves open."""
    for spelling in spellings:
        names, _, least = spelling.partition(">=")
        if not all(name in table.events for name in names.split("|")):
            continue
        select = functools.reduce(operator.or_, (select_of(table.events[name]) for name in names.split("|")))
        counter_mask = table.issue_width() if least == "width" else int(least or 0)
        if counter_mask is None:
            return select, COUNTER_MASK
        return select | counter_mask << COUNTER_MASK_SHIFT, 0
    return None, 0


@functools.cache
def zen_generations(linux: Path) -> dict[Model, int]:
    """As the kernel itself tells them apart when it boots."""
    source = (linux / "arch/x86/kernel/cpu/amd.c").read_text()
    generations = {}
    for family, cases in re.findall(r"case (0x\w+):\s+switch \(c->x86_model\) \{(.*?)\}", source, re.DOTALL):
        for ranges, generation in re.findall(r"((?:case [^:]+:\s+)+)\w+\(X86_FEATURE_ZEN(\d+)\)", cases):
            for first, last in re.findall(r"case (0x\w+)(?: \.\.\. (0x\w+))?:", ranges):
                for model in range(int(first, 16), int(last or first, 16) + 1):
                    generations[Model(AMD, int(family, 16), model)] = int(generation)
    assert set(generations.values()) >= {1, 2, 3, 4, 5}, "amd.c no longer lists the generations in this form"
    return generations


def table_names(linux: Path, cpu: Model) -> set[str]:
    """There are several where steppings differ, and none for a CPU that the kernel does not know."""
    # The mapfile gives whatever it does not list to a family's last generation, at times wrongly.
    if generation := zen_generations(linux).get(cpu):
        return {f"amdzen{generation}"}
    patterns = read_mapfile(folder_of(linux, "x86"))
    identity = f"{cpu.vendor}-{cpu.family}-{cpu.model:X}"
    names = set()
    for pattern, name in patterns.items():
        expression = re.compile(pattern.replace("[:xdigit:]", "0-9A-F"))
        if expression.fullmatch(identity):
            return {name}
        if pattern.startswith(f"{identity}-"):
            names.add(name)
    return names


@functools.cache
def read_tables(linux: Path, name: str) -> list[Table]:
    """One for each type of core."""
    entries = read_entries(folder_of(linux, "x86") / name)
    units = {entry.get("Unit", "") for entry in entries} & CORE_TYPES.keys() or {""}
    tables = []
    for unit in sorted(units):
        own = [entry for entry in entries if entry.get("Unit", "") == unit]
        events = {entry["EventName"]: entry for entry in own if "EventName" in entry}
        metrics = {entry["MetricName"]: entry["MetricExpr"] for entry in own if "MetricName" in entry}
        tables.append(Table(f"{name} {unit}".strip(), CORE_TYPES.get(unit, 0), events, metrics))
    return tables
