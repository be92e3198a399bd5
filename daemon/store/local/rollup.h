// SPDX-License-Identifier: GPL-2.0-or-later
// Adding windows up into one coarser window of bounded size.
#pragma once

#include <functional>
#include <vector>

#include "store/codec/assembly.h"
#include "store/contents.h"

namespace pmc::store {

/// Drops addresses, threads and CPUs. If more is left than fits, the rarest functions go into one
/// entry for their module, and the rarest stacks keep only their common outer part and their
/// innermost function. The owner that has most of either pays first. No sample or weight is lost.
class Rollup {
 public:
  /// Gives the entry that a rare function is folded into.
  using Fold = std::function<Id(Id function)>;

  /// The result has about `room` functions at most, and as many stacks.
  Rollup(std::size_t room, Fold fold) : room_(room), fold_(std::move(fold)) {}

  /// Takes a detail that was decoded to Depth::stacks.
  void add(const Detail& detail);
  /// Whether so much cannot be folded that no more should be added.
  [[nodiscard]] bool overfull() const { return entries_.size() > kSlack * room_; }
  Detail finish();

 private:
  /// Folding early would hide what is rare in each window and common in their sum.
  static constexpr std::size_t kSlack = 4;
  /// What one window may add to the trie before it is folded.
  static constexpr std::size_t kMostNewNodes = 100'000;

  void shrink_to(std::size_t room);

  std::size_t room_;
  Fold fold_;
  std::vector<Entry> entries_;  ///< Coalesced.
  StacksBuilder tree_;
};

}  // namespace pmc::store
