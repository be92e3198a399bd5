// SPDX-License-Identifier: GPL-2.0-or-later
// The rows of a line table. libdw sorts those of all sequences into one list, where the functions that the
// linker has discarded lie over live code.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace pmc::lines {

class LineRows {
 public:
  struct Row {
    std::uint64_t address = 0;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
  };

  /// Runs the little-endian program at `offset` in .debug_line, as far as it is sound. It keeps the sequences
  /// that begin where `is_code` says.
  LineRows(std::string_view section, std::uint64_t offset, const std::function<bool(std::uint64_t)>& is_code);

  /// Null if no sequence holds the address.
  [[nodiscard]] const Row* at(std::uint64_t address) const;

 private:
  struct Sequence {
    std::uint64_t end = 0;
    std::vector<Row> rows;
  };
  class Program;

  std::vector<Sequence> sequences_;  ///< By their first addresses.
};

}  // namespace pmc::lines
