# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads tools/perf/pmu-events in the kernel's source."""

import functools
import json
import warnings
from pathlib import Path

Entry = dict[str, str]


def folder_of(linux: Path, architecture: str) -> Path:
    return linux / "tools/perf/pmu-events/arch" / architecture


@functools.cache
def read_mapfile(folder: Path) -> dict[str, str]:
    """The name of the table for each pattern of CPUs, in the order in which perf tries them."""
    rows = [line.split(",") for line in (folder / "mapfile.csv").read_text().splitlines()]
    return {row[0]: row[2] for row in rows if row[-1] == "core" and not row[0].startswith("#")}


@functools.cache
def read_entries(folder: Path) -> list[Entry]:
    """The events and metrics in a folder's files."""
    documents = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    return [entry for document in documents if isinstance(document, list) for entry in document]


def report_unchecked(linux: Path, what: str, names: list[str]) -> None:
    """scripts/test shows these warnings."""
    if names:
        warnings.warn(f"The tables of {linux.name} lack {what}: {', '.join(names)}", stacklevel=2)
