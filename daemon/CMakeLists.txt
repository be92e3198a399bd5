# SPDX-License-Identifier: GPL-2.0-or-later
cmake_minimum_required(VERSION 3.25)
project(pmcsample VERSION 0.1.0 LANGUAGES C CXX ASM)

include(toolchain.cmake)
include(wing.cmake)
include(libraries.cmake)

# Each wing, and the wings that it may use beside base.
pmc_wing(base)
pmc_wing(events)
pmc_wing(code)
pmc_wing(store)
pmc_wing(collect USES events code store)
pmc_wing(query USES events code store)
pmc_wing(present USES query code)
pmc_wing(web USES query present store)
pmc_program(symbolizer USES code)
set_target_properties(symbolizer PROPERTIES OUTPUT_NAME pmc-symbolizer)
pmc_program(pmcd USES events code store collect query present web)
pmc_program(pmcctl USES events code store collect query present web)
# A daemon has the HTTP server's library from its start, since a reload may need it months later.
target_link_libraries(pmcd PRIVATE -Wl,--push-state,--no-as-needed ${microhttpd_library} -Wl,--pop-state)
add_dependencies(pmcd symbolizer)
add_dependencies(pmcctl symbolizer)
pmc_finish_libraries()

# For make dist.
add_executable(launcher EXCLUDE_FROM_ALL ../scripts/packaging/launcher.c)
target_link_options(launcher PRIVATE -static -s)

if(CMAKE_BUILD_TYPE MATCHES "^(Quick|Threads)$")
  include(quick.cmake)
endif()

if(WITH_TESTS)
  enable_testing()
  add_subdirectory(../tests tests)
endif()
