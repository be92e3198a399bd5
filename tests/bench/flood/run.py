#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a recording of 5 s takes in a lab guest that gets a fifth of a real CPU: at a period of 1, beside
the usual rate. This is the emulator's time, never hardware's."""

import sys
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "lab")]
from measuring import show  # noqa: E402
from pmclab import Lab  # noqa: E402


def seconds_to_record(pmu, flags):
    with Lab() as lab:
        guest = lab.boot(pmu=pmu, stock=False)
        guest.run("insmod pmcsample.ko; yes >/dev/null & yes >/dev/null &")
        with guest.rationed(running=0.002, stopped=0.008):
            started = time.monotonic()
            guest.run(f"pmcctl record -a -e cycles {flags} --stacks none -o /tmp/p --duration 5s")
            return time.monotonic() - started


def main():
    for pmu, backend in [("amd", "msr"), ("intel", "msr"), ("amd", "kernel"), ("amd", "timer")]:
        flood, usual = (seconds_to_record(pmu, f"--backend {backend} {rate}") for rate in ("-c 1", "-F 997"))
        show(f"A flood, {backend} on {pmu}", flood, usual, "s", most=25)


if __name__ == "__main__":
    main()
