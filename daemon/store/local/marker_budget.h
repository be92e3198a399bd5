// SPDX-License-Identifier: GPL-2.0-or-later
// Any local user may send markers, so when space is short theirs go before any samples do.
#pragma once

#include <optional>
#include <vector>

#include "store/local/retention.h"

namespace pmc::store {

class MarkerBudget {
 public:
  explicit MarkerBudget(Database& database) : database_(&database) {}

  /// Takes note of markers that were stored.
  void add(const std::vector<Marker>& markers);

  /// Once untrusted markers fill more than `allowed` bytes, the earliest are due until half of that is left.
  bool any_due(std::uint64_t allowed);
  /// Deletes some of those, within a transaction, and has their windows count them as dropped.
  Pruning drop_some();

 private:
  void drop_from(const WindowSpan& window, Pruning& dropped);

  Database* database_;
  /// At least what they fill. It saves reading them all after each window.
  std::optional<std::uint64_t> bound_;
  WindowId last_due_ = 0;
};

}  // namespace pmc::store
