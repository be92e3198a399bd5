// SPDX-License-Identifier: GPL-2.0-or-later
// Sorting hits into rows by their labels.
#pragma once

#include <functional>
#include <vector>

#include "query/direct_mapped_cache.h"
#include "query/hit_cache.h"

namespace pmc::query {

class Grouping {
 public:
  /// May change a hit's labels before its row is found. It may read only what the keys read.
  using Relabel = std::function<void(const Hit&, std::vector<Label>&)>;

  Grouping(Keys keys, std::uint64_t bucket);

  /// For the hits that follow.
  void begin(const SelectedRun& run, WallTime step) { cache_.begin(run, step); }
  void set_relabel(Relabel relabel);

  /// Rows are numbered from 0 as they are met.
  std::size_t row_of(const Hit& hit);
  /// Every row's labels. Nothing else may be called after it.
  std::vector<std::vector<Label>> take_labels();

 private:
  std::size_t row_by_labels(const LabelInput& input);

  Keys keys_;
  bool by_module_;
  Relabel relabel_;
  HitCache cache_;
  DirectMappedCache<std::size_t> recent_modules_;  ///< In front of the cache, where the module alone decides.
  std::vector<std::vector<Label>> rows_;
  Index row_index_;
};

}  // namespace pmc::query
