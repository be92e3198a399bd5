# SPDX-License-Identifier: GPL-2.0-or-later
# libpfm4 comes without a pkg-config file.
find_library(PFM_LIBRARY pfm)
if(NOT PFM_LIBRARY)
  message(FATAL_ERROR "The library libpfm4 is missing. On Debian: scripts/install-packages build")
endif()
pmc_stage(events USES pmc_os pmc_text ${PFM_LIBRARY} PACKAGES fmt)
