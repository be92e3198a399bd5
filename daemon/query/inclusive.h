// SPDX-License-Identifier: GPL-2.0-or-later
// Self and inclusive totals, for the rows of a table and the nodes of a call tree alike.
#pragma once

#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/model/index.h"
#include "query/hit.h"

namespace pmc::query {

/// A row that nothing was added to has zeros.
class InclusiveSums {
 public:
  /// For a row whose own code was running.
  void add_self(const Hit& hit, std::uint32_t row) { entry(self_, hit.event, row) += hit.amount; }
  /// Once for each other row in a stack.
  void add_caller(std::size_t event, std::uint32_t row, const Amount& amount) {
    entry(called_, event, row) += amount;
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

/// Counts hits for the rows of a table that their callers have, each once however deep it recurses. Rows of
/// one family may be joined after the scan, so where a stack has several, they are counted only then.
class CallerRows {
 public:
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  /// Call it for each new row, in order.
  void add_row(std::uint64_t family_hash) {
    const std::uint32_t family = family_index_.find_or_add(family_hash, [](std::uint32_t) { return true; });
    const bool shared = family < first_in_family_.size();
    if (!shared) first_in_family_.emplace_back(0, rows_.size());
    if (auto& [last_hit, first] = first_in_family_[family]; shared && !rows_[first].shared) {
      rows_[first].shared = true;
      last_hit = rows_[first].last_hit;
    }
    rows_.push_back({0, shared});
    families_.push_back(family);
  }

  /// `own` is the hit's row, and `row_of` gives the row that the hit would have in a caller.
  template <typename RowOf>
  void add(const Hit& hit, std::uint32_t own, const RowOf& row_of, InclusiveSums& sums) {
    ++hits_;
    std::vector<Pair> later;
    const auto is_first = [&](std::uint32_t row) {
      if (rows_[row].last_hit == hits_) return false;
      rows_[row].last_hit = hits_;
      if (!rows_[row].shared) return true;
      auto& [last_hit, first] = first_in_family_[families_[row]];
      if (std::exchange(last_hit, hits_) == hits_) {
        later.emplace_back(first, row);
        return false;
      }
      first = row;
      return true;
    };
    is_first(own);
    for (const Caller& caller : hit.callers) {
      if (!caller.wanted) continue;
      if (const std::uint32_t row = row_of(caller); is_first(row))
        sums.add_caller(hit.event, row, hit.amount);
    }
    if (!later.empty()) waiting_[{hit.event, std::move(later)}] += hit.amount;
  }

  /// Counts the rest, given that row N has been joined into row `numbers[N]`, or none if that is empty.
  void finish(std::span<const std::uint32_t> numbers, InclusiveSums& sums) const {
    const auto joined = [&](std::uint32_t row) { return numbers.empty() ? row : numbers[row]; };
    for (const auto& [key, amount] : waiting_) {
      std::set<std::uint32_t> counted;
      for (const auto& [first, row] : key.second) {
        counted.insert(joined(first));
        if (counted.insert(joined(row)).second) sums.add_caller(key.first, joined(row), amount);
      }
    }
  }

 private:
  /// The first row of a family in a stack, which has been counted, and a later one.
  using Pair = std::pair<std::uint32_t, std::uint32_t>;
  struct RowMark {
    std::uint64_t last_hit : 63;
    bool shared : 1;  ///< Its family has other rows.
  };

  std::uint64_t hits_ = 0;
  std::vector<RowMark> rows_;
  std::vector<std::uint32_t> families_;  ///< By row.
  Index family_index_;
  std::vector<std::pair<std::uint64_t, std::uint32_t>> first_in_family_;  ///< The last hit, and its row.
  std::map<std::pair<std::size_t, std::vector<Pair>>, Amount> waiting_;   ///< By event.
};

}  // namespace pmc::query
