# SPDX-License-Identifier: GPL-2.0-or-later
pmc_test_program(python-lines python_lines.cpp)
pmc_use(python-lines code)
