# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt libsystemd spdlog)
# Samples never pass through this folder's code, and optimising it triples its compile time.
target_compile_options(pmc_pmcd.pmcd PRIVATE -O0)
