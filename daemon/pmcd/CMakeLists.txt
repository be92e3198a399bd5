# SPDX-License-Identifier: GPL-2.0-or-later
pmc_program(pmcd USES pmc_service)
