// SPDX-License-Identifier: GPL-2.0-or-later
// Rows' totals in batches of windows. The windows are dealt out in turn, so each batch spans the whole range.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "query/row_amount.h"

namespace pmc::query {

class BatchSums {
 public:
  void next_window() { batch_ = (batch_ + 1) % kBatches; }
  void add(std::size_t event, std::uint32_t row, std::uint64_t total, bool at_entry) {
    Totals& totals = sums_[key_of(event, row)];
    totals[batch_] += static_cast<double>(total);
    if (at_entry) totals.back() += static_cast<double>(total);
  }

  /// Row N goes into row `numbers[N]`.
  void renumber(const std::vector<std::uint32_t>& numbers) {
    for (const auto& [key, totals] : std::exchange(sums_, {})) {
      Totals& joined = sums_[key_of(key >> 32U, numbers[static_cast<std::uint32_t>(key)])];
      for (std::size_t batch = 0; batch < joined.size(); ++batch) joined[batch] += totals[batch];
    }
  }

  /// Fills in the batches, and what lies at entries.
  [[nodiscard]] RowAmount of(std::size_t event, std::uint32_t row) const {
    const auto found = sums_.find(key_of(event, row));
    const Totals totals = found == sums_.end() ? Totals() : found->second;
    return {.batches = {totals.begin(), totals.end() - 1},
            .at_entry = static_cast<std::uint64_t>(totals.back())};
  }

 private:
  static constexpr std::size_t kBatches = 10;
  using Totals = std::array<double, kBatches + 1>;  ///< The last is what lies at entries.

  static std::uint64_t key_of(std::uint64_t event, std::uint32_t row) { return event << 32U | row; }

  std::unordered_map<std::uint64_t, Totals> sums_;
  std::size_t batch_ = 0;
};

}  // namespace pmc::query
