# SPDX-License-Identifier: GPL-2.0-or-later
"""These tests hold our event encodings to the kernel's own tables."""

import json
import subprocess

import pytest
from pmclab import ROOT, kernel_tables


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
