# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(unwind USES pmc_os PACKAGES libdw zlib)
