# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(busy_host busy_host.cpp)
target_link_libraries(busy_host PRIVATE pmc_store)
pmc_bench_program(jitter_cost jitter_cost.cpp)
target_link_libraries(jitter_cost PRIVATE pmc_store)
