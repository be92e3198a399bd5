# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libdw libelf liblzma libxxhash libzstd zlib)

# libiberty has no pkg-config file. libdebuginfod is loaded only if a server is configured.
find_library(LIBIBERTY iberty REQUIRED)
target_link_libraries(${wing} INTERFACE ${LIBIBERTY} ${CMAKE_DL_LIBS})
target_compile_definitions(pmc_code.worker PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
