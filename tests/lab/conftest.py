# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for tests that run in a guest. See docs/lab.md."""

import os
import zlib


import pytest
from pmclab import Lab

# Names one kernel for every guest, whichever a test asks for.
ONLY_KERNEL = os.environ.get("PMCSAMPLE_KERNEL")
ONE_CASE = os.environ.get("PMCSAMPLE_CASES") == "one"


def pytest_collection_modifyitems(config, items):
    """A case costs seconds of emulation, so the usual run keeps one of each test that is not marked
    `every_case` or `thorough`. Its name picks it, which spreads the run over kernels, PMUs and backends."""
    cases_of = {}
    left_out = []
    for item in items:
        if not ONE_CASE or "lab" not in item.path.parts[-2:]:
            continue
        if item.get_closest_marker("thorough"):
            left_out.append(item)
        elif not item.get_closest_marker("every_case"):
            cases_of.setdefault((item.path, item.originalname), []).append(item)
    for (_, name), cases in cases_of.items():
        cases.sort(key=lambda case: case.name)
        del cases[zlib.crc32(name.encode()) % len(cases)]
        left_out += cases
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def lab():
    """Boots fresh guests. The test fails if one's kernel log is not clean at its end."""
    with Lab(only_kernel=ONLY_KERNEL) as guests:
        yield guests


@pytest.fixture(scope="module")
def module_lab():
    """The same, for a guest that serves all the tests of a file."""
    with Lab(only_kernel=ONLY_KERNEL) as guests:
        yield guests


@pytest.fixture(scope="session", params=[ONLY_KERNEL] if ONLY_KERNEL else ["6.1", "6.12"])
def kernel(request):
    """Runs a test once for each kernel."""
    return request.param
