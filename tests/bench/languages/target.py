# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns a document into HTML with docutils, as often as each line of its input says, and prints the time."""

import sys
import time

from docutils.core import publish_string

DOCUMENT = "".join(f"Part {number}\n=========\n\n- An *item* with a `link <target{number}>`_\n\n"
                   "  1. Nested, with ``code``\n\n=== ===\na   b\n=== ===\n\n" for number in range(100))


def work(rounds):
    began = time.monotonic()
    for _ in range(rounds):
        publish_string(DOCUMENT, writer_name="html5", settings_overrides={"report_level": 5})
    return time.monotonic() - began


if sys.argv[1:] == ["forever"]:
    work(10**9)
for line in sys.stdin:
    print(work(int(line)), flush=True)
