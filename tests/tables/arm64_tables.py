# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the kernel's table of events for an arm64 design, and makes up a machine of it."""

from pmu_events import folder_of, read_entries, read_mapfile

# The mapfile has the Neoverse V3's table only under the number of the V3AE.
UNMAPPED_TABLES = {0x41d84: "arm/neoverse-v3"}


def read_table_names(linux):
    """By implementer and part number."""
    rows = read_mapfile(folder_of(linux, "arm64"))
    return UNMAPPED_TABLES | {int(midr, 16) >> 24 << 12 | int(midr, 16) >> 4 & 0xfff: name
                              for midr, name in rows.items()}


def read_table(linux, name):
    """The architecture's events that a design has, by their names in lower case."""
    folder = folder_of(linux, "arm64")
    standard = {entry["EventName"].lower(): entry for entry in read_entries(folder) if "EventName" in entry}
    own = {entry.get("ArchStdEvent", "").lower(): entry for entry in read_entries(folder / name)}
    return {event: standard[event] | entry for event, entry in own.items() if event in standard}


def make_sysfs(folder, identity, table):
    """As the driver would, it shows only the numbers that the PMCEID registers cover."""
    pmu = "bus/event_source/devices/armv8_pmuv3_0"
    midr = identity >> 12 << 24 | 0xf << 16 | (identity & 0xfff) << 4
    files = {"devices/system/cpu/online": "0", f"{pmu}/cpus": "0", f"{pmu}/type": "8",
             "devices/system/cpu/cpu0/regs/identification/midr_el1": f"{midr:#018x}"}
    for name, event in table.items():
        number = int(event["EventCode"], 16)
        if number < 0x40 or 0x4000 <= number < 0x4040:
            files[f"{pmu}/events/{name}"] = f"event={number:#06x}"
    for path, line in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(line + "\n")
    return folder
