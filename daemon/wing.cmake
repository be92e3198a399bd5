# SPDX-License-Identifier: GPL-2.0-or-later
# How a folder of sources becomes a library or a program.

set(BATCH_SIZE 8 CACHE STRING "Sources that are compiled together; 0, a whole folder, suits a single build")

# pmc_sources(TARGET [USES target...] [PACKAGES pkg-config-name...]) gives TARGET this folder tree's
# sources. They are compiled in batches, which takes a third of the time, so file-local names must
# differ within a folder.
function(pmc_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PACKAGES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${BATCH_SIZE})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/../include)
  target_link_libraries(${target} PUBLIC ${arg_USES} Threads::Threads)
  foreach(package IN LISTS arg_PACKAGES)
    pkg_check_modules(package_${package} QUIET IMPORTED_TARGET GLOBAL ${package})
    if(NOT package_${package}_FOUND)
      message(FATAL_ERROR "The library ${package} is missing. On Debian: scripts/install-packages build")
    endif()
    target_link_libraries(${target} PUBLIC PkgConfig::package_${package})
  endforeach()
endfunction()

# pmc_lazy_library(TARGET NAME HEADER) is for a library that TARGET loads by itself, at its first use.
function(pmc_lazy_library target name header)
  find_path(${name}_include ${header})
  if(NOT ${name}_include)
    message(FATAL_ERROR "The library ${name} is missing. On Debian: scripts/install-packages build")
  endif()
  target_include_directories(${target} SYSTEM PRIVATE ${${name}_include})
endfunction()

# pmc_stage(NAME ...) makes the static library pmc_NAME.
function(pmc_stage name)
  add_library(pmc_${name} STATIC)
  pmc_sources(pmc_${name} ${ARGN})
endfunction()

# pmc_program(NAME ...) makes bin/NAME.
function(pmc_program name)
  add_executable(${name})
  pmc_sources(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(programs ${name})
endfunction()
