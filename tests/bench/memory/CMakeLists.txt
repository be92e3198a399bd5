# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(random_calls random_calls.c)
target_compile_options(random_calls PRIVATE -O1 -fno-omit-frame-pointer)
