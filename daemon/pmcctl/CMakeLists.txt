# SPDX-License-Identifier: GPL-2.0-or-later
pmc_packages(fmt ncursesw spdlog)
target_compile_definitions(pmc_pmcctl.selftest PRIVATE PMCSAMPLE_VERSION="${PROJECT_VERSION}")
# The header of ncurses defines macros with common names.
set_source_files_properties(top/terminal.cpp DIRECTORY .. PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# NAME_command.cpp defines add_NAME_command().
file(GLOB commands RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_command.cpp)
list(TRANSFORM commands REPLACE ".cpp$" "")
foreach(command IN LISTS commands)
  string(APPEND declarations "void add_${command}(cli::Command& program);\n")
  string(APPEND calls "  add_${command}(program);\n")
endforeach()
file(CONFIGURE OUTPUT commands.h CONTENT "#pragma once
#include \"base/cli/command.h\"
namespace pmc::pmcctl {
${declarations}inline void add_commands([[maybe_unused]] cli::Command& program) {
${calls}}
}
")
target_include_directories(${wing} INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
