# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(large_host large_host.cpp)
pmc_use(large_host collect)
