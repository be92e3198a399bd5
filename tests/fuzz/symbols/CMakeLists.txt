# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(elf_names code symbolizer)
pmc_fuzzer(name_table code)
pmc_fuzzer(symbol_lists code collect symbolizer)
