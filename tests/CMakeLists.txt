# SPDX-License-Identifier: GPL-2.0-or-later
# Test programs land in tests/bin under the build folder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(tests_dir ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(unit_tests)
add_custom_target(threaded_unit_tests)
add_custom_target(test_programs)
add_custom_target(bench_programs)
add_custom_target(fuzzers)

# Tests are compiled without optimisation: they spend their time in the wings, and in the compiler.
add_library(catch_main STATIC unit/catch_main.cpp)
target_compile_options(catch_main PRIVATE -O0 -fno-sanitize=all)
find_package(Catch2 3 QUIET)
if(Catch2_FOUND)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2WithMain)
endif()

# A program looks for the symbolizer beside itself.
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ../../bin/pmc-symbolizer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pmc-symbolizer SYMBOLIC)

# pmc_use(TARGET WING...) links a test's program with wings, and lets it see all that they see.
function(pmc_use target)
  foreach(wing IN LISTS ARGN)
    target_link_libraries(${target} PRIVATE pmc_${wing} pmc_${wing}_needs)
  endforeach()
  target_link_options(${target} PRIVATE $<$<CONFIG:Sanitize,Threads>:-fuse-ld=mold>)
  if(ARGN MATCHES "code|collect|query|present|web|pmcd|pmcctl")
    add_dependencies(${target} symbolizer)
  endif()
endfunction()

# pmc_unit_test(NAME WING...) makes NAME_test from this folder's sources.
function(pmc_unit_test name)
  add_executable(${name}_test)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  pmc_compile(${name}_test ${sources})
  pmc_use(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE catch_main)
  target_include_directories(${name}_test PRIVATE ${tests_dir})
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE TESTS_DIR="${tests_dir}")
  add_test(NAME ${name} COMMAND ${name}_test)
  add_dependencies(unit_tests ${name}_test)
  if(ARGN MATCHES "collect|web|pmcd") # These wings start threads, and so does code/worker.
    set_tests_properties(${name} PROPERTIES LABELS threads)
    add_dependencies(threaded_unit_tests ${name}_test)
  endif()
endfunction()

# pmc_test_program(NAME SOURCE...) makes a program that system or lab tests run.
function(pmc_test_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(test_programs ${name})
endfunction()

# pmc_bench_program(NAME SOURCE...) makes one that only benchmarks run.
function(pmc_bench_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(bench_programs ${name})
endfunction()

# pmc_fuzzer(NAME WING...) makes fuzz_NAME from NAME.cpp. It links only in the build type Sanitize.
function(pmc_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  pmc_use(fuzz_${name} ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

file(GLOB test_lists CONFIGURE_DEPENDS unit/*/CMakeLists.txt fuzz/*/CMakeLists.txt
     workloads/CMakeLists.txt workloads/*/CMakeLists.txt bench/*/CMakeLists.txt)
foreach(test_list IN LISTS test_lists)
  get_filename_component(folder ${test_list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
