# SPDX-License-Identifier: GPL-2.0-or-later
"""Records a command, and reads its samples from the raw stream."""

from collections import namedtuple

from languages import samples_in
from product import pmcctl

Recording = namedtuple("Recording", "samples stdout stderr")


def record(store, *command, flags=(), **options):
    raw = store.with_suffix(".raw")
    result = pmcctl("record", "-e", "cpu-clock", "-o", store, "--raw", raw, *flags, "--", *command, **options)
    return Recording(samples_in(raw.read_text()), result.stdout, result.stderr)
