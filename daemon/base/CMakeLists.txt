# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libxxhash tomlplusplus)
pmc_headers(CLI11 CLI/CLI.hpp)
target_compile_definitions(pmc_base.cli PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
# Reading a command line or a configuration file needs no speed, and optimising CLI11 takes half a minute.
target_compile_options(pmc_base.cli PRIVATE -O0)
target_compile_options(pmc_base.config PRIVATE -O0)
