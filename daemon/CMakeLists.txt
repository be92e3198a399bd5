# SPDX-License-Identifier: GPL-2.0-or-later
cmake_minimum_required(VERSION 3.25)
project(pmcsample VERSION 0.1.0 LANGUAGES C CXX ASM)

include(cmake/toolchain.cmake)
include(cmake/stage.cmake)

# Each folder's own list says which stages and libraries it may use.
file(GLOB stage_lists CONFIGURE_DEPENDS */CMakeLists.txt)
add_custom_target(programs)
foreach(stage_list IN LISTS stage_lists)
  get_filename_component(folder ${stage_list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
if(CMAKE_BUILD_TYPE STREQUAL Quick)
  include(cmake/quick.cmake)
endif()

if(WITH_TESTS)
  enable_testing()
  add_subdirectory(../tests tests)
endif()
