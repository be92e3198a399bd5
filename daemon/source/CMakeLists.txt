# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(source USES pmc_os pmc_text pmc_unwind)
