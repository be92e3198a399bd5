// SPDX-License-Identifier: GPL-2.0-or-later
// Self and inclusive totals, for the rows of a table and the nodes of a call tree alike.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "query/hit.h"

namespace pmc::query {

/// Finds the rows of a table that a hit counts for through its callers.
class CallerRows {
 public:
  /// Each row once, however deep it recurses, and never the hit's `own`. They last until the next call.
  /// `row_of` gives the row that a hit in a caller would have.
  template <typename RowOf>
  std::span<const std::uint32_t> of(const Hit& hit, std::uint32_t own, const RowOf& row_of) {
    rows_.clear();
    ++hits_;
    Hit call = hit;
    for (const Caller& caller : hit.callers) {
      if (!caller.wanted) continue;
      call.code = caller.code;
      call.module = caller.code->module;
      call.named = caller.code->named;
      call.offset = caller.offset;
      const std::uint32_t row = row_of(call);
      if (row >= last_hit_.size()) last_hit_.resize(row + 1);
      if (row != own && std::exchange(last_hit_[row], hits_) != hits_) rows_.push_back(row);
    }
    return rows_;
  }

 private:
  std::vector<std::uint32_t> rows_;
  std::uint64_t hits_ = 0;
  std::vector<std::uint64_t> last_hit_;  ///< By row: the last hit that counted for it.
};

/// A row that nothing was added to has zeros.
class InclusiveSums {
 public:
  /// For a row whose own code was running.
  void add_self(const Hit& hit, std::uint32_t row) { entry(self_, hit.event, row) += hit.amount; }
  /// For the other rows in the hit's stack, which must all differ.
  void add_callers(const Hit& hit, std::span<const std::uint32_t> rows) {
    for (const std::uint32_t row : rows) entry(called_, hit.event, row) += hit.amount;
  }

  /// Moves row N into row `numbers[N]`, which is never a later one. Without numbers, nothing moves.
  void renumber(std::span<const std::uint32_t> numbers) {
    for (Amounts* sums : {&self_, &called_}) {
      for (std::vector<Amount>& rows : *sums) {
        for (std::size_t row = 0; row < std::min(rows.size(), numbers.size()); ++row) {
          if (numbers[row] != row) rows[numbers[row]] += std::exchange(rows[row], {});
        }
      }
    }
  }

  [[nodiscard]] Amount self(std::size_t event, std::size_t row) const { return value(self_, event, row); }
  [[nodiscard]] Amount inclusive(std::size_t event, std::size_t row) const {
    return self(event, row) += value(called_, event, row);
  }

 private:
  using Amounts = std::vector<std::vector<Amount>>;  ///< By event and row.

  static Amount& entry(Amounts& sums, std::size_t event, std::size_t row) {
    if (event >= sums.size()) sums.resize(event + 1);
    if (row >= sums[event].size()) sums[event].resize(row + 1);
    return sums[event][row];
  }
  static Amount value(const Amounts& sums, std::size_t event, std::size_t row) {
    return event < sums.size() && row < sums[event].size() ? sums[event][row] : Amount();
  }

  Amounts self_;
  Amounts called_;  ///< The samples in what the row called. It stays empty where there are no stacks.
};

}  // namespace pmc::query
