# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for tests that run in a guest. See docs/internals/lab.md."""

import os


import pytest
from pmclab import Lab

# So that a failure in these helpers shows its figures.
pytest.register_assert_rewrite("measuring", "pmcdevice")

# Names one kernel for every guest, whichever a test asks for.
ONLY_KERNEL = os.environ.get("PMCSAMPLE_KERNEL")


def usual_cases(cases):
    """Those of one test's cases that its `usual` marks name. Each mark must name exactly one."""
    def fits(case, wanted):
        has = case.callspec.params
        return all(has[name] == value or (name, has[name]) == ("kernel", ONLY_KERNEL)
                   for name, value in wanted.items())

    choices = [[case for case in cases if fits(case, mark.kwargs)] for mark in cases[0].iter_markers("usual")]
    if not choices or any(len(choice) != 1 for choice in choices):
        pytest.fail(f"{cases[0].originalname} has several cases. Name each that the usual run takes with "
                    "`usual`, or mark the test `every_case` or `thorough`", pytrace=False)
    return [case for case, in choices]


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makeitem():
    """A case costs seconds of emulation, so those that a test does not choose are marked `thorough`."""
    cases = (yield).get_result()
    if not isinstance(cases, list) or len(cases) < 2:
        return
    if not any(cases[0].get_closest_marker(name) for name in ("every_case", "thorough")):
        for case in set(cases) - set(usual_cases(cases)):
            case.add_marker("thorough")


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
