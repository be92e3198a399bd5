# SPDX-License-Identifier: GPL-2.0-or-later
pmc_fuzzer(line_files pmc_text)
target_sources(fuzz_line_files PRIVATE ${PROJECT_SOURCE_DIR}/lines/file_table.cpp)
