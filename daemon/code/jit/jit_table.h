// SPDX-License-Identifier: GPL-2.0-or-later
// Code that a runtime generated, in the order in which it was announced, and indexed by address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "code/jit/jit_growth.h"

namespace pmc::symbols {

struct JitCode {
  std::uint64_t start = 0;
  std::uint32_t size = 0;
  std::string_view name;  ///< From a table, it is valid until that is changed.
  Arrival arrival;
  std::uint32_t name_hash = 0;  ///< The table sets it.
};

class JitTable {
 public:
  void add(const JitCode& code);
  /// Call it between add() and covering().
  void update_index();
  void shrink_to_fit();

  /// Appends all code that covers `address`, newest first. It looks at no more than `effort` entries, which
  /// it counts down, and returns false if that was too few.
  bool covering(std::uint64_t address, std::vector<JitCode>& found, std::size_t& effort) const;
  /// The name of the newest code with just these bounds.
  [[nodiscard]] std::optional<std::string_view> name_of(std::uint64_t start, std::uint32_t size) const;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] JitCode operator[](std::size_t position) const;
  [[nodiscard]] std::size_t memory() const {
    return entries_.capacity() * sizeof(Entry) + index_.capacity() * sizeof(index_[0]) + names_.capacity();
  }

 private:
  struct Entry {
    std::uint64_t start;
    std::uint32_t size;
    std::uint32_t name;
    std::uint32_t name_size;
    std::uint32_t name_hash;
    Arrival arrival;
  };
  /// The bit width of the size, then the start: within one width, few entries can reach an address.
  using Key = std::pair<unsigned, std::uint64_t>;
  [[nodiscard]] Key key_of(std::uint32_t position) const;

  std::vector<Entry> entries_;
  std::string names_;
  std::vector<std::uint32_t> index_;  ///< Positions, by key and then by age.
  std::uint64_t widths_ = 0;          ///< A bit for each width that occurs.
  std::uint64_t lowest_ = UINT64_MAX;
  std::uint64_t highest_ = 0;
};

}  // namespace pmc::symbols
