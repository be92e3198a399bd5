# SPDX-License-Identifier: GPL-2.0-or-later
"""What system and lab tests of call stacks share. They read stacks from the raw stream."""

import json
from collections import namedtuple

import bounds

# `names` and `modules` run from the sampled function outwards.
Stack = namedtuple("Stack", "names modules truncated mode process offset")

DEBIAN_PROGRAMS = {
    "sqlite3": "sqlite3 :memory: 'CREATE TABLE t AS SELECT value AS n, hex(randomblob(8)) AS s "
               "FROM generate_series(1, {scale}000); CREATE INDEX i ON t (s)'",
    "xz": "head -c {scale}0000 {cc1plus} | xz -T1 >/dev/null",
    "python3": "{python} -S -c 'for i in range({scale}00): sorted(map(str, range(100)), key=len)'",
    "cc1plus": "seq {scale} | sed 's/.*/template <int N> int f&(int x) "
               "{{ return N ? f&<N \\/ 2>(x * N) : x; }} "
               "int g&(int x) {{ return f&<99>(x); }}/' | {cc1plus} -quiet -nostdinc -O2 -o /dev/null",
}


def stacks_in(stream):
    for line in map(json.loads, stream.splitlines()):
        if line["type"] == "window":
            window = line
        elif line["type"] == "sample":
            stack = window["stacks"][line["stack"]]
            frames = [window["frames"][index] for index in [line["frame"], *stack["frames"]]]
            functions = [window["functions"][frame["function"]] for frame in frames]
            yield Stack([function["name"] for function in functions],
                        [window["modules"][function["module"]]["name"] for function in functions],
                        stack["truncated"], line["mode"], window["tasks"][line["task"]]["process"],
                        frames[-1]["offset"])


def share(stacks, holds):
    assert len(stacks) >= 50
    return sum(map(holds, stacks)) / len(stacks)


def assert_nearly_all(stacks, holds, exceptions=1 / 1000):
    """By default, the exceptions are the samples in the middle of a context switch or of a kernel entry."""
    assert len(stacks) >= 150
    failures = [stack for stack in stacks if not holds(stack)]
    assert len(failures) <= bounds.most(len(stacks), exceptions), failures


def assert_whole_in_main(stacks, program):
    """The samples from the first below the C library's call of main() to the last reach the entry point,
    which the ELF header gives. Up to one in 200 of gcc's stacks is cut."""
    def in_main(stack):
        return "__libc_start_main" in stack.names

    inside = [index for index, stack in enumerate(stacks) if in_main(stack)]
    entry = entry_offset(program)
    # Until a new Python has been found, its stacks reach the entry point but lack its own frames.
    found = next((index for index, stack in enumerate(stacks) if "[python]" in stack.modules), 0)
    stacks = [stack._replace(truncated=False) for stack in stacks[:found]] + stacks[found:]
    assert_nearly_all(stacks[inside[0]:inside[-1] + 1],
                      lambda stack: in_main(stack) and not stack.truncated and 0 <= stack.offset - entry < 64,
                      exceptions=1 / 200)


def entry_offset(program):
    with open(program, "rb") as file:
        head = file.read(4096)

    def number(at, size=8):
        return int.from_bytes(head[at:at + size], "little")

    entry = number(24)
    for at in range(number(32), number(32) + 56 * number(56, 2), 56):
        if number(at, 4) == 1 and 0 <= entry - number(at + 16) < number(at + 32):
            return entry - number(at + 16) + number(at + 8)
    raise AssertionError("no segment holds the entry point")


def is_descent(stack, depth, *outer):
    """Whether bottom() is called by exactly `depth` descend(), and they by `outer` in that order."""
    above = stack.names[stack.names.index("bottom") + 1:]
    rest = iter(above[depth:])
    return above[:depth] == ["descend"] * depth and "descend" not in above[depth:] and all(
        name in rest for name in outer)
