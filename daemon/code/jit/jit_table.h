// SPDX-License-Identifier: GPL-2.0-or-later
// Code that a runtime generated, by address and time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/basics.h"

namespace pmc::symbols {

/// When code took its place: exactly, or between two looks at a file that gives no times.
struct Arrival {
  Nanos earliest = 0;
  Nanos latest = 0;
};

class JitTable {
 public:
  struct Match {
    enum Kind { absent, ambiguous, found } kind = absent;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::string name;
  };

  /// Call it in the order in which the runtime announced the code.
  void add(std::uint64_t start, std::uint64_t size, std::string_view name, Arrival arrival);

  /// What lay at `address` throughout the time from `from` to `to`. Runtimes may announce code
  /// after it first ran, so the first code at an address holds for all earlier time too.
  Match find(std::uint64_t address, Nanos from, Nanos to);

  /// Forgets the older half. What replaced a forgotten entry is newer, so no stale name surfaces.
  void shrink();
  [[nodiscard]] std::size_t memory() const { return entries_.size() * (sizeof(Entry) + 4) + names_.size(); }

  static constexpr std::size_t kLongestName = 1024;

 private:
  struct Entry {
    std::uint64_t start;
    std::uint32_t size;
    std::uint32_t name;
    Arrival arrival;
  };
  void update_index();
  [[nodiscard]] std::vector<std::uint32_t> covering(std::uint64_t address) const;
  [[nodiscard]] std::string_view name_of(const Entry& entry) const { return names_.c_str() + entry.name; }

  std::vector<Entry> entries_;
  std::string names_;
  /// Entries by the bit width of their size, then by start: within one width, few can reach an address.
  std::vector<std::uint32_t> index_;
  std::uint64_t widths_ = 0;
  bool has_shrunk_ = false;
};

}  // namespace pmc::symbols
