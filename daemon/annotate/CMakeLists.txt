# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(annotate USES pmc_render pmc_lines PACKAGES libmd)
pmc_lazy_library(pmc_annotate Capstone capstone/capstone.h)
