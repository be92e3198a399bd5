# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs Linux in QEMU with an emulated PMU. See docs/internals/lab.md."""

from .errors import CommandFailed, GuestDied, KernelWarning, LabError
from .guest import Guest, Result
from .lab import Lab
from .machine import Machine
from .paths import ROOT

__all__ = [
    "ROOT", "CommandFailed", "Guest", "GuestDied", "KernelWarning", "Lab", "LabError", "Machine",
    "Result",
]
