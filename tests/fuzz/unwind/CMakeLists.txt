# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(frame_information code symbolizer)
pmc_fuzzer(unwind_table code)
