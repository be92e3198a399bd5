# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(config USES pmc_cli PACKAGES tomlplusplus fmt)
target_compile_options(pmc_config PRIVATE -O0)
