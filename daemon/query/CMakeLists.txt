# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(query USES pmc_store pmc_events pmc_lines pmc_symbols pmc_text)
