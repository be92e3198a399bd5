# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(cli USES pmc_os pmc_text)
target_compile_definitions(pmc_cli PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
# Parsing a command line needs no speed, and optimising CLI11 takes half a minute.
target_compile_options(pmc_cli PRIVATE -O0)
