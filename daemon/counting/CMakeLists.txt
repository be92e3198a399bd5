# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(counting USES pmc_events pmc_markers pmc_render pmc_source)
