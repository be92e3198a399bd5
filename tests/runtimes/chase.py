# SPDX-License-Identifier: GPL-2.0-or-later
"""chase.py ROUNDS: `chase` misses the cache at every step, and its neighbours, which run as long, never do.

It prints a line when it is ready, and begins when it has read one."""

import sys

NODES = 1 << 16
STEPS = 4000


def ring():
    """The steps of a full-period generator, which no cache can follow."""
    nodes = [[None] for _ in range(NODES)]
    for index, node in enumerate(nodes):
        node[0] = nodes[(index * 20077 + 12345) % NODES]
    return nodes[0]


def chase(node):
    for _ in range(STEPS):
        node = node[0]  # the load
    return node


def before(node):
    for _ in range(STEPS):
        node = node[0]


def after(node):
    for _ in range(STEPS):
        node = node[0]


def main():
    node = ring()
    loop = [None]
    loop[0] = loop
    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(int(sys.argv[1])):
        before(loop)
        node = chase(node)
        after(loop)
    print("done", flush=True)
    sys.stdin.readline()


main()
