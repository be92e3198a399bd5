# SPDX-License-Identifier: GPL-2.0-or-later
add_library(linux_4_18 MODULE linux_4_18.c)
target_compile_definitions(linux_4_18 PRIVATE _GNU_SOURCE)
set_target_properties(linux_4_18 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_programs linux_4_18)
