# SPDX-License-Identifier: GPL-2.0-or-later
pmc_bench_program(thirds thirds.c)
