# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(large_host large_host.cpp own_stacks.cpp)
pmc_use(large_host collect)
target_compile_options(large_host PRIVATE -fno-omit-frame-pointer)
