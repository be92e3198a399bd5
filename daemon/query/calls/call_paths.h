// SPDX-License-Identifier: GPL-2.0-or-later
// The nodes that each sample has in one view of a call tree, for reports and comparisons alike.
#pragma once

#include <functional>
#include <span>

#include "query/calls/call_report.h"
#include "query/calls/stack_tree.h"

namespace pmc::query {

/// Turns and cuts each stack as the view wants it before it is added, so that only nodes that can be
/// shown take memory.
class CallPaths {
 public:
  explicit CallPaths(const CallQuery& query) : query_(query), stacks_(query.shape, Stackless::remark) {
    stacks_.focus_on(query.function);
  }

  StackTree& stacks() { return stacks_; }

  /// Both are empty if the view leaves the hit out. They last until the next call.
  struct Path {
    std::span<const std::uint32_t> calling;  ///< From the root, which is node 0.
    std::span<const std::uint32_t> own;      ///< The nodes for which it is a sample of their own.
  };
  Path add(const Hit& hit, const SelectedRun& run);

  /// Throws Error if the scans' samples have no stacks, or none with the view's function.
  void check(std::initializer_list<const Overview*> scans) const;
  /// After the last hit. Returns the nodes' new numbers.
  std::vector<std::uint32_t> settle();

  /// Lists nodes, whose parents must be among them, depth first and the heavier branches first. Each gets the
  /// labels of call_keys(), with a number that it keeps in later lists.
  struct Listed {
    std::uint32_t node = 0;
    std::vector<Label> labels;
  };
  std::vector<Listed> list(std::span<const std::uint32_t> nodes,
                           const std::function<double(std::uint32_t)>& weight);
  /// Whether it is a stall at the top that comes first, and so is worth a row however small it is.
  [[nodiscard]] bool leads(std::uint32_t node) const;
  /// For a node that is in no list.
  [[nodiscard]] std::vector<Label> names_of(std::uint32_t node) const;

 private:
  struct Level {
    std::uint32_t frame = 0;
    std::uint32_t recursion = 0;
  };

  template <typename Iterator>
  void add_levels(Iterator call, const Iterator& end);
  [[nodiscard]] bool comes_first(std::uint32_t node) const;
  bool turn_to_view(const std::vector<Call>& calls, std::size_t owners);
  [[nodiscard]] const TreeFrame& frame_of(std::uint32_t node) const {
    return stacks_.frames()[stacks_.trie().nodes()[node].frame];
  }

  const CallQuery& query_;
  StackTree stacks_;
  std::vector<Level> levels_;        ///< Of the hit at hand.
  std::vector<std::uint32_t> path_;  ///< Its nodes, from the root.
  std::vector<std::uint32_t> recursion_;
  std::unordered_map<std::uint32_t, std::int64_t> numbers_;
};

/// Those of CallLabel.
Keys call_keys();

}  // namespace pmc::query
