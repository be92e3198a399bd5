# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for tests that run in a guest. See docs/lab.md."""

import os

import pytest
from pmclab import Lab

# Names one kernel for every guest, whichever a test asks for.
ONLY_KERNEL = os.environ.get("PMCSAMPLE_KERNEL")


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
