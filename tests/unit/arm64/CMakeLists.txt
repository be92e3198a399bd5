# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(arm64 USES pmc_events pmc_unwind)
