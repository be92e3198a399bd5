# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(annotate USES pmc_render pmc_lines PACKAGES capstone)
