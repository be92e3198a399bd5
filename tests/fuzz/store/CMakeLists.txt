# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(stored_window pmc_store)
pmc_fuzzer(typed_time pmc_query)
