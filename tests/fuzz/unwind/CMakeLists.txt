# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(frame_information pmc_unwind)
pmc_fuzzer(unwind_table pmc_unwind)
