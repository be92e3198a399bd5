# SPDX-License-Identifier: GPL-2.0-or-later
foreach(name marks regions)
  pmc_test_program(${name} ${name}.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/../include)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endforeach()
