# SPDX-License-Identifier: GPL-2.0-or-later
pmc_stage(live USES pmc_annotate pmc_render pmc_symbols PACKAGES ncursesw)
# The header of ncurses defines macros with common names.
set_source_files_properties(terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
