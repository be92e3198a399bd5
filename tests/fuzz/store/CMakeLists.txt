# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(stored_window store)
pmc_fuzzer(typed_time query)
