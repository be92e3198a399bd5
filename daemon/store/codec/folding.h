// SPDX-License-Identifier: GPL-2.0-or-later
// Making entries and their stacks fit into a given room. No sample or weight is lost, and the owner that uses
// most of the room pays first.
#pragma once

#include <functional>
#include <vector>

#include "store/codec/assembly.h"
#include "store/codec/fair_share.h"

namespace pmc::store {

/// What a fold has done.
struct Folded {
  bool any = false;
  std::uint64_t cost = 0;  ///< Of what is left.
};

struct StackCosts {
  std::uint32_t node = 1;
  std::uint32_t entry = 0;           ///< For each entry that differs from another only by its stack.
  std::uint32_t frame_of_entry = 0;  ///< For each frame in the stack of each entry.
  std::function<std::uint32_t(const Site&)> site;
  bool drops_unused = false;  ///< Nodes that no entry has take no room, and go if any are folded.
};

/// The rarest stacks keep the outer part that they share with commoner ones, and a site of function 0 stands
/// for the rest. If it folds any, it renumbers the nodes and coalesces the entries.
Folded fold_stacks(StacksBuilder& tree, std::vector<Entry>& entries, const StackCosts& costs, Room room);

/// Something that tells entries apart, such as their function.
struct Dimension {
  /// Equal for the entries that stay or are folded together. Those with 0 cost nothing, and stay.
  std::function<std::uint64_t(const EntryKey&)> value;
  std::function<void(EntryKey&)> fold;
  std::uint32_t group_cost = 1;                        ///< For each group that has the value.
  std::function<std::uint32_t(const EntryKey&)> cost;  ///< Once for each value.
  bool by_owner = true;                                ///< If not, the rarest go, whoever owns them.
};

/// Folds the rarest values until the rest fit, or folding changes nothing. The entries must be coalesced, and
/// stay so.
Folded fold_values(std::vector<Entry>& entries, const Dimension& dimension, Room room);

/// Copies those stacks of one window into a tree that are asked for.
class StackCopier {
 public:
  /// Without `offsets`, the calls of one function are one site.
  StackCopier(const Stacks& from, StacksBuilder& to, bool offsets);

  /// The stack's node in the tree.
  std::uint32_t copy(std::uint32_t stack);
  /// Call it when the tree's nodes have been renumbered.
  void forget();

 private:
  const Stacks& from_;
  StacksBuilder& to_;
  bool offsets_;
  std::vector<std::uint32_t> nodes_;
  std::vector<std::uint32_t> sites_;
  std::vector<std::uint32_t> path_;
};

}  // namespace pmc::store
