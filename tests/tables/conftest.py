# SPDX-License-Identifier: GPL-2.0-or-later
"""These tests hold our event encodings to the kernel's own tables."""

import json
import subprocess

import pytest
from arm64_tables import read_table_names
from pmclab import ROOT, kernel_tables
from x86_tables import AMD, HYGON, INTEL, Model, read_tables, table_names


@pytest.fixture(scope="session")
def linux():
    """The part of the kernel's source that has the tables."""
    return kernel_tables.fetch()


@pytest.fixture(scope="session")
def ask():
    """ask(*words) gives the answer of tests/workloads/encodings, which lists the requests."""
    with subprocess.Popen([ROOT / "build/tests/bin/encodings"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as program:

        def request(*words):
            print(*words, file=program.stdin, flush=True)
            return json.loads(program.stdout.readline())

        yield request


@pytest.fixture(scope="session")
def designs(ask):
    """Our name for the main cores of every model there can be, or None."""
    models = [Model(vendor, family, model)
              for vendor in (INTEL, AMD, HYGON) for family in (6, *range(0xf, 0x20)) for model in range(256)]
    names = {cpu: ask("x86", *cpu, 0).strip(" ()") for cpu in models}
    return {cpu: None if name.startswith("family") else name for cpu, name in names.items()}


@pytest.fixture(scope="session")
def cores(linux, designs):
    """Each model that we name, with each of the kernel's tables for it."""
    pairs = [(cpu, table) for cpu, design in designs.items() if design
             for name in sorted(table_names(linux, cpu)) for table in read_tables(linux, name)]
    assert {cpu.vendor for cpu, _ in pairs} >= {INTEL, AMD}
    return pairs


@pytest.fixture(scope="session")
def arm64_tables(linux):
    return read_table_names(linux)
