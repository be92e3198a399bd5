# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(raw USES pmc_os pmc_text)
