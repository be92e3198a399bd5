# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(selftest USES pmc_counting pmc_service)
target_compile_definitions(pmc_selftest PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
