# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(events USES pmc_os pmc_text PACKAGES fmt)
pmc_lazy_library(pmc_events libpfm4 perfmon/pfmlib.h)
