# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints the tables of lines of some of the library's code, each with the rows that Python reads in it."""

import argparse
import dis
import inspect
import json
import tarfile


def rows_of(code):
    if hasattr(code, "co_lines"):
        starts = [(start, line) for start, end, line in code.co_lines() if start < end]
    else:
        starts = list(dis.findlinestarts(code))
    rows = []
    for start, line in starts:
        line = max(line or 0, code.co_firstlineno)
        if not rows or rows[-1][1] != line:
            rows.append((start, line))
    return rows


def show(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    print(json.dumps([code.co_firstlineno, table.hex(), rows_of(code), len(code.co_code)]))
    for constant in filter(inspect.iscode, code.co_consts):
        show(constant)


for module in (argparse, inspect, tarfile):
    show(compile(inspect.getsource(module), module.__file__, "exec"))
