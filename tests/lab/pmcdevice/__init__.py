# SPDX-License-Identifier: GPL-2.0-or-later
"""Drives /dev/pmcsample in a guest, without the daemon."""
