// SPDX-License-Identifier: GPL-2.0-or-later
// Sorting hits into rows by their labels.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <vector>

#include "base/model/index.h"
#include "query/keys.h"
#include "query/recent.h"

namespace pmc::query {

class Grouping {
 public:
  /// May change a hit's labels before its row is found. It may read only what the keys read.
  using Relabel = std::function<void(const Hit&, std::vector<Label>&)>;

  Grouping(Keys keys, std::uint64_t bucket);

  /// For the hits that follow.
  void begin(const SelectedRun& run, WallTime step);
  void set_relabel(Relabel relabel);

  /// Rows are numbered from 0 as they are met.
  std::size_t row_of(const Hit& hit);
  /// Every row's labels. Nothing else may be called after it.
  std::vector<std::vector<Label>> take_labels();

 private:
  /// The traits of a hit that the keys read. Making labels is slow, and comparing these is not.
  using Likeness = std::array<std::uint64_t, 8>;
  struct Known {
    Likeness likeness;
    std::size_t row = 0;
  };

  [[nodiscard]] Likeness likeness_of(const Hit& hit) const;
  std::size_t row_by_labels(const Hit& hit);
  void forget_likenesses();

  Keys keys_;
  unsigned traits_;
  std::uint64_t bucket_;
  Relabel relabel_;
  const SelectedRun* run_ = nullptr;
  WallTime step_ = 0;
  std::deque<Known> known_;
  Index known_index_;
  Recent<std::size_t> recent_modules_;  ///< In front of known_, where the module alone decides.
  std::vector<std::vector<Label>> rows_;
  Index row_index_;
};

}  // namespace pmc::query
