# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(runtime_memory code)
