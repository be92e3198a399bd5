# SPDX-License-Identifier: GPL-2.0-or-later
"""The ways in which the lab fails."""


class LabError(Exception):
    """Something could not be fetched, built or run."""


class CommandFailed(LabError):
    """A command in the guest exited with a status other than 0."""


class GuestDied(LabError):
    """The guest hung, panicked or powered off."""


class KernelWarning(LabError):
    """The guest's kernel logged a warning that no test expected."""
