# SPDX-License-Identifier: GPL-2.0-or-later
pmc_program(pmcd USES pmc_service pmc_publish pmc_config PACKAGES libsystemd)
# Samples never pass through this folder's code, and optimising it triples its compile time.
target_compile_options(pmcd PRIVATE -O0)
set_target_properties(pmcd PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
