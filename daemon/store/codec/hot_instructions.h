// SPDX-License-Identifier: GPL-2.0-or-later
// What a roll-up keeps below the function: its hottest instructions, and loads by instruction and level.
#pragma once

#include <functional>
#include <vector>

#include "store/contents.h"

namespace pmc::store {

/// Whether an event tells where time goes, so that its instructions come before those of other events.
bool counts_time(const EventKind& event);

class HotInstructions {
 public:
  explicit HotInstructions(std::function<bool(Id event)> comes_first)
      : comes_first_(std::move(comes_first)) {}

  /// Takes a window or a roll-up that was decoded to Depth::all.
  void add(const Detail& detail);
  /// Of the longer of its two lists.
  [[nodiscard]] std::size_t size() const { return std::max(instructions_.size(), loads_.size()); }

  /// `code_of` gives the entry that a group's function has been folded into, or else that function.
  void follow_folds(const std::function<Id(const GroupKey&)>& code_of);

  /// Leaves `room` instructions, and as many entries for the loads of single instructions. The owner that has
  /// most pays first. Other loads stay with their function and level, in at most `room_for_functions`
  /// entries, beyond which `fold` gives the entry for a rare function.
  void shrink(std::size_t room, std::size_t room_for_functions, const std::function<Id(Id)>& fold);

  void move_into(Detail& detail);

 private:
  void keep_hottest(std::size_t room);

  std::function<bool(Id event)> comes_first_;
  std::vector<StoredInstruction> instructions_;  ///< Sorted by key, each key once.
  std::vector<StoredOperation> loads_;           ///< Likewise.
};

}  // namespace pmc::store
