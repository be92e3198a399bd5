# SPDX-License-Identifier: GPL-2.0-or-later
"""The arm64 machines that the lab offers: QEMU's CPU for each name that --pmu takes."""

ARM64_CPUS = {
    "arm64": "cortex-a53",
    # The architecture's own cipher, and vectors of any length, are slow to emulate.
    "arm64-pauth": "max,pauth-impdef=on,sve=off,sme=off",
    "arm64-none": "cortex-a53,pmu=off",
}
