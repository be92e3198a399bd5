# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt)
pmc_lazy_library(microhttpd microhttpd.h required)
