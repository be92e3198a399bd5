#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""What one sample costs from NMI entry to IRET, beside perf, in the lab's instructions. Not hardware time."""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "lab")]
from measuring import show  # noqa: E402
from pmclab import Lab  # noqa: E402

HERE = Path(__file__).resolve().parent
EVENT = "-e cycles -c 100000"


def nmi_cost(guest, profiler):
    """Only the NMIs that come while the workload runs are counted."""
    script = "nmi-cost >/dev/null; four_frames; nmi-cost >/tmp/cost"
    guest.run(f"{profiler} -- sh -c '{script}'")
    return guest.run("cat /tmp/cost").json()


def main():
    with Lab() as lab:
        guest = lab.boot(kernel="6.12", pmu="intel", exact=True, stock=False)
        guest.install_c(HERE / "four_frames.c", flags=["-O1", "-fno-omit-frame-pointer"])
        guest.run("insmod pmcsample.ko")
        perf = nmi_cost(guest, f"perf record -a -o /tmp/perf.data {EVENT}")
        perf_stack = nmi_cost(guest, f"perf record -a -g -o /tmp/perf.data {EVENT}")

        def ours(backend, stacks):
            return nmi_cost(guest,
                            f"pmcctl record -a -o /tmp/p {EVENT} --backend {backend} --stacks {stacks}")

        plain = ours("msr", "none")
        show("NMI, msr", plain["instructions"], perf["instructions"], "insns", 0.40)
        show("NMI, msr, register accesses", plain["msr_accesses"], perf["msr_accesses"], "", most=4)
        show("NMI, msr, 4 frames", ours("msr", "fp")["instructions"], perf_stack["instructions"], "insns",
             0.55)
        show("NMI, kernel backend", ours("kernel", "none")["instructions"], perf["instructions"], "insns",
             0.70)
        show("NMI, msr, unwound by tables", ours("msr", "unwind")["instructions"],
             nmi_cost(guest,
                      f"perf record -a --call-graph dwarf -o /dev/null {EVENT}")["instructions"], "insns")


if __name__ == "__main__":
    main()
