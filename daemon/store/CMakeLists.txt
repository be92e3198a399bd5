# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(store USES pmc_os pmc_text PACKAGES fmt sqlite3 libzstd)
