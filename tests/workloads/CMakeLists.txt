# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(shares shares.c)
target_compile_options(shares PRIVATE -O1)
target_link_libraries(shares PRIVATE Threads::Threads)
pmc_test_program(contrast contrast.c)
target_compile_options(contrast PRIVATE -O1)
pmc_test_program(phases phases.c)
target_compile_options(phases PRIVATE -O1)
