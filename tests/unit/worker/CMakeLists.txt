# SPDX-License-Identifier: GPL-2.0-or-later
pmc_unit_test(worker code)
set_tests_properties(worker PROPERTIES LABELS threads)
add_dependencies(threaded_unit_tests worker_test)

# The symbolizer's sandbox and protocol, around an operation that misbehaves as it is told.
add_executable(test-worker test_worker/main.cpp)
pmc_use(test-worker symbolizer)
target_include_directories(test-worker PRIVATE ${tests_dir})
target_compile_options(test-worker PRIVATE -O0)
add_dependencies(worker_test test-worker)
target_compile_definitions(worker_test PRIVATE TEST_WORKER="$<TARGET_FILE:test-worker>")
