# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(rings collect)
pmc_fuzzer(raw_stream store)
pmc_fuzzer(typed_text base)
pmc_fuzzer(command_line collect)
pmc_fuzzer(waits collect)
