// SPDX-License-Identifier: GPL-2.0-or-later
// The rows that both sides of a comparison share: those of a table, or the nodes of a call tree.
#pragma once

#include <memory>

#include "query/calls/call_paths.h"
#include "query/compare/comparison.h"

namespace pmc::query {

class ComparedRows : NonCopyable {
 public:
  virtual ~ComparedRows() = default;

  virtual void begin(const SelectedRun& run) = 0;
  /// Rows are numbered as they are met. A hit has none twice.
  virtual CallPaths::Path rows_of(const Hit& hit) = 0;
  /// After both scans: how many there are. Throws Error if the scans cannot have such rows.
  virtual std::size_t finish(const Overview& base, const Overview& now) = 0;
  /// Whether rows that are too small to be tested are sure not to be shown either.
  [[nodiscard]] virtual bool hides_small_rows() const { return false; }
  /// Labels an event's rows, and puts them in their order.
  virtual void arrange(EventComparison& event, bool by_totals) = 0;
};

/// The matching must outlive the result. Waits go by `wait_keys`, if there are any.
std::unique_ptr<ComparedRows> table_rows(const Keys& keys, const Keys& wait_keys, std::uint64_t bucket,
                                         const Matching& matching);
std::unique_ptr<ComparedRows> tree_rows(const CallQuery& query, const Matching& matching);

}  // namespace pmc::query
