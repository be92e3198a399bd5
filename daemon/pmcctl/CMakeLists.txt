# SPDX-License-Identifier: GPL-2.0-or-later
file(GLOB stages RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*/CMakeLists.txt)
list(FILTER stages EXCLUDE REGEX "^pmc")
list(TRANSFORM stages REPLACE "(.*)/CMakeLists.txt" "pmc_\\1")
pmc_program(pmcctl USES ${stages})

# NAME_command.cpp defines add_NAME_command().
file(GLOB commands RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_command.cpp)
list(TRANSFORM commands REPLACE ".cpp$" "")
foreach(command IN LISTS commands)
  string(APPEND declarations "void add_${command}(cli::Command& program);\n")
  string(APPEND calls "  add_${command}(program);\n")
endforeach()
file(CONFIGURE OUTPUT commands.h CONTENT "#pragma once
#include \"cli/command.h\"
namespace pmc::pmcctl {
${declarations}inline void add_commands([[maybe_unused]] cli::Command& program) {
${calls}}
}
")
target_include_directories(pmcctl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
