# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(rings pmc_source)
pmc_fuzzer(raw_stream pmc_raw)
pmc_fuzzer(typed_text pmc_os pmc_text)
