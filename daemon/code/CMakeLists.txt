# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libxxhash)

# libdebuginfod is loaded only if a server is configured.
pmc_lazy_library(debuginfod elfutils/debuginfod.h optional)
target_compile_definitions(pmc_code.worker PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
