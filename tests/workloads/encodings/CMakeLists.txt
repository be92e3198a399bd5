# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(encodings encodings.cpp)
pmc_use(encodings events)
target_compile_options(encodings PRIVATE -O0)
