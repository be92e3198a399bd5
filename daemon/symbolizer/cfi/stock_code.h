// SPDX-License-Identifier: GPL-2.0-or-later
// Code whose frames cannot be traced, since no call leads to it: entry points, the starts of threads and
// coroutines, and the return from a signal handler. Each is recognised by its instructions.
#pragma once

#include <vector>

#include "code/unwind/machine.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::unwind {

struct StockCode {
  uint64_t begin = 0;
  uint64_t end = 0;
  pmcs_unwind_rule rule{};
};

/// Those in a piece of code that has no frame information, in ascending order, by their places in it.
/// `entry` is where the file's entry point would lie in it.
std::vector<StockCode> find_stock_code(std::string_view code, uint64_t entry, const Machine& machine);

}  // namespace pmc::unwind
