# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf in Debian 12's backports. Unlike Debian 12's own, it knows Zen 4 and prints its formulas."""

import json
from pathlib import Path
from typing import Any

from . import cache, debian, host
from .debian import Archive
from .guest import Guest
from .toolchain import X86

NAME = "perf-6.12"


def program() -> Path:
    """Unpacked, never installed. Its libraries are the host's."""
    def fetch(folder: Path) -> None:
        suite = f"{debian.RELEASE}-backports"
        Archive(suite, [f"deb {debian.mirror()} {suite} main"]).unpack(["linux-perf"], folder)
        (folder / "usr/bin/perf").rename(folder / NAME)

    return cache.entry("packages", NAME, fetch) / NAME


def install(guest: Guest) -> None:
    """Puts it on an x86 guest's PATH as perf-6.12."""
    assert guest.machine.toolchain == X86
    guest.install(program())


def formulas(cpuid: str) -> list[dict[str, Any]]:
    """The metrics in `perf list --json` for a CPU such as GenuineIntel-6-5E-3 or AuthenticAMD-25-11-0."""
    listing = host.run("env", f"PERF_CPUID={cpuid}", program(), "list", "--json", "metric")
    return [entry for entry in json.loads(listing) if "MetricExpr" in entry]


def measure(guest: Guest, metrics: str, command: str, *, flags: str = "--all-user") -> dict[str, float]:
    """The figures of `perf stat -M METRICS`, by name, with percentages as fractions. Call `install` first."""
    guest.run(f"{NAME} stat --json-output -o /tmp/metrics.json {flags} -M {metrics} -- {command}")
    figures = {}
    for line in guest.read("/tmp/metrics.json").decode().splitlines():
        row = json.loads(line) if line.startswith("{") else {}
        unit = row.get("metric-unit", "").split()
        if unit and unit[-1] != "(null)":
            figures[unit[-1]] = float(row["metric-value"]) / (100 if unit[0].startswith("%") else 1)
    return figures
