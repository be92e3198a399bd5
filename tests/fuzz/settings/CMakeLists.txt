# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(listen_address web)
pmc_fuzzer(config_file pmcd)
