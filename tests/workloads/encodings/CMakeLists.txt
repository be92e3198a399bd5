# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(encodings encodings.cpp)
target_link_libraries(encodings PRIVATE pmc_events)
target_compile_options(encodings PRIVATE -O0)
