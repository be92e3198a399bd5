# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(busy_host busy_host.cpp)
pmc_use(busy_host store)
pmc_bench_program(jitter_cost jitter_cost.cpp)
pmc_use(jitter_cost store)
pmc_bench_program(whole_stacks whole_stacks.cpp)
pmc_use(whole_stacks store)
