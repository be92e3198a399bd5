# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(lines USES pmc_symbols PACKAGES fmt libdw libelf)
