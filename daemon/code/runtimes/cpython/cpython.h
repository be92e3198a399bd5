// SPDX-License-Identifier: GPL-2.0-or-later
// CPython 3.9 to 3.15. Its frames are a chain beside the stack, which a thread's state leads to.
#pragma once

#include "code/runtimes/runtime.h"

namespace pmc::runtimes::cpython {

const Runtime& runtime();

/// Recognition::facts and Attachment::facts.
struct Facts {
  std::uint64_t runtime_state = 0;  ///< The address of _PyRuntime.
  std::uint64_t code_type = 0;
  std::uint32_t minor = 0;
  std::uint32_t uses_glibc = 0;
};

// In layouts.cpp.
Recognition recognise(Program& program);
Attachment attach(const Recognition& file, std::uint64_t bias, Memory& memory);

// In code_objects.cpp.
std::unique_ptr<CodeReader> make_reader(const pmcs_cpython_layout& layout, const Facts& facts,
                                        Memory& memory);

struct LineTable {
  std::vector<LineRow> rows;  ///< Code without a line has the first line.
  std::uint64_t bytes = 0;    ///< Of the bytecode that it covers, from 3.10 on.
};

/// In line_tables.cpp. Any bytes are safe.
LineTable decode_lines(std::string_view table, std::uint32_t first_line, unsigned minor);

}  // namespace pmc::runtimes::cpython
