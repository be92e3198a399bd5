# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(elf_names pmc_symbols)
pmc_fuzzer(symbol_lists pmc_symbols pmc_process)
