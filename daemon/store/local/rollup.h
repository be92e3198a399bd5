// SPDX-License-Identifier: GPL-2.0-or-later
// Adding windows up into one coarser window of bounded size.
#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "store/codec/assembly.h"
#include "store/codec/hot_instructions.h"
#include "store/contents.h"

namespace pmc::store {

/// Drops threads, CPUs, branches, data addresses and the addresses in stacks. If more is left than fits, the
/// rarest functions go into one entry for their module, with all of their events. The rarest stacks are
/// folded as keep_common_stacks() describes, and the rarest instructions as HotInstructions does. The owner
/// that has most of each pays first. No sample or weight is lost.
class Rollup {
 public:
  /// Gives the entry that a rare function is folded into.
  using Fold = std::function<Id(Id function)>;

  struct Rooms {
    std::size_t functions = 0;     ///< Each owner's use of a function takes one.
    std::size_t stacks = 0;        ///< As for keep_common_stacks().
    std::size_t instructions = 0;  ///< As for HotInstructions::shrink().
  };

  /// `comes_first` tells the events whose instructions matter most.
  Rollup(Rooms rooms, Fold fold, std::function<bool(Id event)> comes_first)
      : rooms_(rooms), fold_(std::move(fold)), hot_(std::move(comes_first)) {}

  /// Takes a detail that was decoded to Depth::all.
  void add(const Detail& detail);
  /// Whether so much cannot be folded that no more should be added.
  [[nodiscard]] bool overfull() const { return groups_ > kSlack * rooms_.functions; }
  Detail finish();

 private:
  /// Folding early would hide what is rare in each window and common in their sum.
  static constexpr std::size_t kSlack = 4;
  /// Instructions have far less room, and each has few samples in a window.
  static constexpr std::size_t kSlackForInstructions = 8;
  /// What one window may add to the trie before it is folded.
  static constexpr std::size_t kMostNewNodes = 300'000;

  /// The first `sorted` entries are coalesced already.
  void settle(std::size_t sorted);
  void shrink(std::size_t times_the_room);
  void follow_folds();

  Rooms rooms_;
  Fold fold_;
  std::vector<Entry> entries_;  ///< Coalesced, with their direct callers detached.
  std::size_t groups_ = 0;
  StacksBuilder tree_;
  HotInstructions hot_;
  std::unordered_set<std::uint64_t>
      folded_;  ///< Uses of functions that have gone, and that `hot_` still has.
};

}  // namespace pmc::store
