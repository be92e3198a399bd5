# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(runtimes collect)
