# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(large_host large_host.cpp)
target_link_libraries(large_host PRIVATE pmc_service)
