// SPDX-License-Identifier: GPL-2.0-or-later
// Adding windows up into one coarser window of bounded size.
#pragma once

#include <functional>
#include <vector>

#include "store/codec/assembly.h"
#include "store/contents.h"

namespace pmc::store {

/// Drops addresses, threads and CPUs. If more is left than fits, the rarest functions go into one
/// entry for their module, and the rarest stacks are folded as keep_common_stacks() describes. The owner
/// that has most of either pays first. No sample or weight is lost.
class Rollup {
 public:
  /// Gives the entry that a rare function is folded into.
  using Fold = std::function<Id(Id function)>;

  struct Rooms {
    std::size_t functions = 0;  ///< Each owner's use of a function takes one.
    std::size_t stacks = 0;     ///< As for keep_common_stacks().
  };

  Rollup(Rooms rooms, Fold fold) : rooms_(rooms), fold_(std::move(fold)) {}

  /// Takes a detail that was decoded to Depth::stacks.
  void add(const Detail& detail);
  /// Whether so much cannot be folded that no more should be added.
  [[nodiscard]] bool overfull() const { return groups_ > kSlack * rooms_.functions; }
  Detail finish();

 private:
  /// Folding early would hide what is rare in each window and common in their sum.
  static constexpr std::size_t kSlack = 4;
  /// What one window may add to the trie before it is folded.
  static constexpr std::size_t kMostNewNodes = 300'000;

  /// The first `sorted` entries are coalesced already.
  void settle(std::size_t sorted);
  void shrink(std::size_t times_the_room);

  Rooms rooms_;
  Fold fold_;
  std::vector<Entry> entries_;  ///< Coalesced, with their direct callers detached.
  std::size_t groups_ = 0;
  StacksBuilder tree_;
};

}  // namespace pmc::store
