// SPDX-License-Identifier: GPL-2.0-or-later
// For a query: the perf map of a process that outlives its recording, and has written more of it since.
#pragma once

#include "code/jit/jit_table.h"
#include "code/symbolizer.h"

namespace pmc::code {

class LateMap {
 public:
  /// It stays empty unless the very program of the stored module still runs, and its map has only grown.
  LateMap(Symbolizer& symbolizer, const Module& module, Nanos deadline);

  /// Nothing unless the map gives the address just one name.
  std::optional<Function> function_at(std::uint64_t address);
  [[nodiscard]] std::size_t memory() const { return table_.memory(); }

 private:
  Symbolizer& symbolizer_;
  const TableId id_;
  std::uint32_t owner_ = 0;
  symbols::JitTable table_;
};

}  // namespace pmc::code
