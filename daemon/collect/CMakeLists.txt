# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(service
  USES pmc_aggregate pmc_cli pmc_events pmc_markers pmc_process pmc_render pmc_source pmc_store pmc_symbols
       pmc_unwind
  PACKAGES spdlog)
