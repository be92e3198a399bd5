# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(symbols USES pmc_os pmc_text PACKAGES fmt zlib libzstd liblzma libxxhash)

# libiberty has no pkg-config file. libdebuginfod is loaded only if a server is configured.
find_library(LIBIBERTY iberty REQUIRED)
target_link_libraries(pmc_symbols PRIVATE ${LIBIBERTY} ${CMAKE_DL_LIBS})
