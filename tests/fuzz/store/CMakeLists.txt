# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(stored_window pmc_store)
# The rest of the query stage would take longer to compile than all the fuzzers take to run.
pmc_fuzzer(typed_time pmc_text)
foreach(part IN ITEMS calendar civil_time locale_time moment)
  target_sources(fuzz_typed_time PRIVATE ${PROJECT_SOURCE_DIR}/query/${part}.cpp)
endforeach()
