# SPDX-License-Identifier: GPL-2.0-or-later
# How a folder of daemon/ becomes a library that sees only the wings that it may use.

set(BATCH_SIZE 8 CACHE STRING "Sources that are compiled together; 0, a whole folder, suits a single build")
add_custom_target(programs)

# pmc_compile(TARGET SOURCE...) compiles the sources in batches, which takes a third of the time. So
# file-local names must differ within a folder.
function(pmc_compile target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${BATCH_SIZE})
endfunction()

# pmc_wing(NAME [USES wing...]) makes the static library pmc_NAME from the folder NAME. The sources of its
# subfolder PART are compiled as the target pmc_NAME.PART, and those at its top as pmc_NAME.NAME.
#
# daemon/ itself is on no include path. Each wing is seen through a folder of the build that holds only a
# link to it, and pmc_NAME passes on no such folder but its own.
function(pmc_wing name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  set(view ${PROJECT_BINARY_DIR}/wings/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${view}/${name} SYMBOLIC)
  list(TRANSFORM arg_USES PREPEND pmc_)

  # What all of the wing's sources need: the wings that it uses, and its own libraries.
  add_library(pmc_${name}_needs INTERFACE)
  target_link_libraries(pmc_${name}_needs INTERFACE ${arg_USES} Threads::Threads)
  target_include_directories(pmc_${name}_needs INTERFACE ${view} ${PROJECT_SOURCE_DIR}/../include)
  if(NOT name STREQUAL base)
    target_link_libraries(pmc_${name}_needs INTERFACE pmc_base)
  endif()

  add_library(pmc_${name} STATIC)
  target_include_directories(pmc_${name} INTERFACE ${view})
  target_link_libraries(pmc_${name} PRIVATE pmc_${name}_needs)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set(part pmc_${name}.${folder})
    if(NOT TARGET ${part})
      add_library(${part} OBJECT)
      target_link_libraries(${part} PRIVATE pmc_${name}_needs)
      target_sources(pmc_${name} PRIVATE $<TARGET_OBJECTS:${part}>)
      set_property(GLOBAL APPEND PROPERTY PMC_PARTS ${part})
    endif()
    pmc_compile(${part} ${source})
  endforeach()

  set(wing pmc_${name}_needs)
  add_subdirectory(${name})
endfunction()

# pmc_program(NAME [USES wing...]) makes a wing, and bin/NAME from it and its main.cpp.
function(pmc_program name)
  pmc_wing(${name} ${ARGN})
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE pmc_${name} pmc_${name}_needs)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(programs ${name})
endfunction()
