# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(process USES pmc_os PACKAGES fmt)
