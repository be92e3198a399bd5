# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(unwind code symbolizer)
add_dependencies(unwind_test frames-plain frames-debug frames-32)
target_compile_definitions(unwind_test PRIVATE PROGRAMS_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_subdirectory(steps)
