#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""How the daemon's cost grows with CPUs, processes and distinct stacks, on a generated stream at 1 kHz."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, MIB, cost_of  # noqa: E402

SECONDS = 10
# CPUs, processes and distinct stacks. Each group begins with the usual size.
GROUPS = [
    [(26, 500, 0), (256, 500, 0), (26, 5000, 0), (256, 5000, 0)],
    [(26, 500, 10000), (256, 500, 10000), (26, 5000, 10000), (26, 500, 100000), (256, 5000, 100000)],
]


def main():
    print(" CPUs  Processes  Stacks  ns a sample  Beside usual  Share of a core  Peak MiB")
    for group in GROUPS:
        usual = None
        for cpus, processes, stacks in group:
            with tempfile.TemporaryDirectory() as store:
                cost = cost_of(BUILD / "tests/bin/large_host", store, cpus, processes, stacks, SECONDS)
            each = cost.seconds * 1e9 / (cpus * 1000 * SECONDS)
            usual = usual or each
            print(f"{cpus:5} {processes:10} {stacks:7} {each:12.0f} {each / usual:13.2f} "
                  f"{cost.seconds / SECONDS:16.1%} {cost.peak_bytes / MIB:9.0f}", flush=True)


if __name__ == "__main__":
    main()
