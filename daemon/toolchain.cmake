# SPDX-License-Identifier: GPL-2.0-or-later
# Compiler settings. Beside CMake's build types there are Sanitize, for the unit tests and the fuzzers;
# Threads, with ThreadSanitizer; and Quick, which takes the least time to compile. The first two need Clang.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_BUILD_TYPE MATCHES "^(Sanitize|Threads)$")
  set(WITH_TESTS ON)
endif()
option(WITH_TESTS "Configure the tests, and treat warnings as errors" OFF)

# Older ones cannot compile the standard library's ranges.
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12 OR
   (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16))
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is too old. Run make clean, and set CXX to GCC 12, Clang 16 or later")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_QUICK "-O0")
set(CMAKE_CXX_FLAGS_THREADS "-g1 -fsanitize=thread")
set(CMAKE_CXX_FLAGS_SANITIZE
    "-g1 -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<COMPILE_LANGUAGE:CXX>:-Wshadow>)
# Clang warns of what libstdc++ 12 itself does in std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# GCC takes any reference that a function returns for one into its temporary arguments.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()
if(WITH_TESTS)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
