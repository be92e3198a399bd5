#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What the daemon takes for the generated rings of a large host, and the rate at which it loses samples."""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, output  # noqa: E402

SECONDS = 10
RATE = 1000
# CPUs, processes, what samples carry, and distinct stacks.
HOSTS = [(64, 500, "walked", 10000), (256, 500, "none", 10000), (256, 500, "walked", 10000),
         (256, 5000, "walked", 100000), (256, 500, "copied", 10000)]


def replay(host, rate):
    with tempfile.TemporaryDirectory() as store:
        return json.loads(output(BUILD / "tests/bin/large_host", store, *host, rate, SECONDS))


def keeps_up(host, result):
    """A stack that is cut for want of room is a loss too."""
    return result["lost"] == 0 and (host[2] == "none" or result["whole"] >= 0.99 * result["samples"])


def first_rate_with_losses(host, usual):
    """To within a fifth."""
    kept, lost = (RATE, None) if keeps_up(host, usual) else (None, RATE)
    while not kept or not lost or lost > 1.2 * kept:
        rate = 2 * kept if not lost else lost // 2 if not kept else round((kept * lost) ** 0.5)
        if rate < 20:
            break
        kept, lost = (rate, lost) if keeps_up(host, replay(host, rate)) else (kept, rate)
    return lost


def main():
    print(" CPUs  Processes  Stacks          ns a sample  Cores  Writing  Threads  Peak MiB  Lost",
          " Loses from")
    for host in HOSTS:
        result = replay(host, RATE)
        print("{:5} {:10}  {:6} {:7}".format(*host),
              f"{result['cpu_ns'] / result['samples']:12.0f} {result['cpu_ns'] / SECONDS / 1e9:6.2f}",
              f"{result['writing_ns'] / SECONDS / 1e9:8.2f} {result['threads']:8}",
              f"{result['peak_kib'] / 1024:9.0f} {result['lost']:5}",
              f"{first_rate_with_losses(host, result):8} Hz", flush=True)


if __name__ == "__main__":
    main()
