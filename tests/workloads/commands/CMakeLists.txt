# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(brief_tasks brief_tasks.c)
target_link_libraries(brief_tasks PRIVATE Threads::Threads)
