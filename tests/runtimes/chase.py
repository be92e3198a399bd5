# SPDX-License-Identifier: GPL-2.0-or-later
"""chase.py: `chase` misses the cache at every step, and its neighbours, which run as long, never do.

It prints a line whenever it is ready, and then reads a number of rounds."""

import sys
from itertools import repeat

NODES = 1 << 16
STEPS = 4000


def ring():
    """The steps of a full-period generator, which no cache can follow."""
    nodes = [[None] for _ in range(NODES)]
    for index, node in enumerate(nodes):
        node[0] = nodes[(index * 20077 + 12345) % NODES]
    return nodes[0]


def chase(node):
    for _ in repeat(None, STEPS):
        node = node[0]  # the load
    return node


def before(node):
    for _ in repeat(None, STEPS):
        node = node[0]


def after(node):
    for _ in repeat(None, STEPS):
        node = node[0]


def main():
    node = ring()
    loop = [None]
    loop[0] = loop
    print("ready", flush=True)
    for rounds in sys.stdin:
        for _ in range(int(rounds)):
            before(loop)
            node = chase(node)
            after(loop)
        print("ready", flush=True)


main()
