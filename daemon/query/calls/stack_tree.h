// SPDX-License-Identifier: GPL-2.0-or-later
// Hits' stacks, merged into one tree from their outermost frames.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/model/trie.h"
#include "query/calls/frame.h"
#include "query/calls/shape.h"
#include "query/compare/matching.h"

namespace pmc::query {

/// What stands above the function of a sample that has no stack.
enum class Stackless : std::uint8_t { nothing, module, remark };

/// A frame in one stack.
struct Call {
  std::uint32_t frame = 0;
  bool focused = false;  ///< It is the function that StackTree::focus_on() was given.
};

class StackTree {
 public:
  StackTree(StackShape shape, Stackless stackless) : shape_(std::move(shape)), stackless_(stackless) {}

  // These two come before the first hit.
  /// Names code so that it is the same on both sides of a comparison.
  void match(Matching matching) { matching_ = std::move(matching); }
  /// Marks the calls of the functions that match a pattern, whatever the detail makes of them.
  void focus_on(std::string pattern) { focus_ = std::move(pattern); }

  /// The hit's stack from the top, until the next call. It adds frames, but no nodes.
  const std::vector<Call>& calls_of(const Hit& hit, const SelectedRun& run);
  std::uint32_t child(std::uint32_t parent, std::uint32_t frame) { return trie_.child(parent, frame); }
  /// Adds the hit's whole stack.
  std::uint32_t node_of(const Hit& hit, const SelectedRun& run);
  /// After the last hit: tells namesakes apart, and merges what is the same code in several builds.
  /// Returns the nodes' new numbers, as Trie::merge() does.
  std::vector<std::uint32_t> settle();
  /// After settle(), for formats that show no modules.
  void tag_with_modules() { query::tag_with_modules(frames_, trie_); }
  /// The names of all functions that were met, without their parameters.
  [[nodiscard]] std::vector<std::string> function_names() const;
  /// The node that stands for the stacks beyond a limit.
  std::uint32_t other_stacks() { return trie_.child(0, remark_frame("[other stacks]")); }

  /// The HitFields that it reads.
  [[nodiscard]] unsigned fields() const;
  [[nodiscard]] const Trie& trie() const { return trie_; }
  [[nodiscard]] const std::vector<TreeFrame>& frames() const { return frames_; }

 private:
  using Site = std::pair<const Code*, std::uint64_t>;
  struct SiteHash {
    std::size_t operator()(const Site& site) const {
      return std::hash<const void*>()(site.first) * 31 + site.second;
    }
  };

  std::uint32_t intern(TreeFrame frame);
  std::uint32_t remark_frame(const std::string& name) { return intern({TreeFrame::Kind::remark, name}); }
  void push_code(const Code& code, std::uint64_t offset, bool exact);
  [[nodiscard]] TreeFrame code_frame(const Code& code, FrameDetail detail) const;
  [[nodiscard]] std::vector<TreeFrame> frames_at(const Code& code, std::uint64_t offset) const;

  StackShape shape_;
  Stackless stackless_;
  std::optional<Matching> matching_;
  std::string focus_;
  Trie trie_;
  std::vector<TreeFrame> frames_;
  std::unordered_map<std::string, std::uint32_t> frame_numbers_;
  std::unordered_map<Site, std::vector<Call>, SiteHash> sites_;
  std::vector<Call> path_;           ///< The frames of the hit at hand.
  std::vector<std::uint32_t> last_;  ///< The nodes of the one before, which mostly start alike.
};

}  // namespace pmc::query
