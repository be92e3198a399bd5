# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(naming collect query)

# The program whose code the tests name. It is never run.
add_executable(named-program named_program.c)
target_compile_options(named-program PRIVATE -O1 -g -fno-sanitize=all -fno-lto)
target_link_options(named-program PRIVATE -Wl,--build-id -fno-sanitize=all -no-pie)
add_dependencies(naming_test named-program)
target_compile_definitions(naming_test PRIVATE NAMED_PROGRAM="$<TARGET_FILE:named-program>")
