// SPDX-License-Identifier: GPL-2.0-or-later
// Hits' stacks, merged into one tree from their outermost frames.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lines/place.h"
#include "query/keys.h"
#include "query/matching.h"

namespace pmc::calls {

/// What tells one frame from another.
enum class Detail : std::uint8_t { module, function, address, line };

/// What stands above the function of a sample that has no stack.
enum class Stackless : std::uint8_t { nothing, module, remark };

struct Shape {
  query::Keys owners;  ///< Each puts a frame above the stacks, such as the process.
  Detail detail = Detail::function;
  std::uint64_t bucket = 1;  ///< For Detail::address.
  bool builds = false;       ///< Whether two builds of a module are kept apart.
  Stackless stackless = Stackless::nothing;
};

/// From the names that --by takes: those about code choose the detail, and the others are owners.
/// Throws UsageError.
Shape shape_for(const std::vector<std::string>& by, std::uint64_t bucket);

struct Frame {
  enum class Kind : std::uint8_t {
    code,
    inlined,  ///< Into the frame above it.
    owner,
    remark,  ///< Such as "[truncated]".
  };
  Kind kind = Kind::remark;
  std::string function;  ///< Or the module's, owner's or remark's name.
  std::string label;     ///< With the address or line, if the detail has one.
  std::string module;    ///< Of an owner, its key.

  // Those of the first hit that had the frame. The module lives as long as the History.
  const Module* origin = nullptr;
  std::uint64_t offset = 0;
  lines::Line line;
};

/// A trie of numbers. Node 0 is the root, and a parent comes before its children.
class Trie {
 public:
  struct Node {
    std::uint32_t parent = 0;
    std::uint32_t frame = 0;
  };
  std::uint32_t child(std::uint32_t parent, std::uint32_t frame);
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  /// The frames from the root down to `node`.
  [[nodiscard]] std::vector<std::uint32_t> path(std::uint32_t node) const;

 private:
  std::vector<Node> nodes_{Node()};
  std::unordered_map<std::uint64_t, std::uint32_t> children_;
};

class StackTree {
 public:
  explicit StackTree(Shape shape) : shape_(std::move(shape)) {}

  /// From here on, names code so that it is the same on both sides of a comparison.
  void match(query::Matching matching) { matching_ = std::move(matching); }

  std::uint32_t node_of(const query::Hit& hit, const query::SourceRun& run);
  /// The node that stands for the stacks beyond a limit.
  std::uint32_t other_stacks() { return trie_.child(0, remark_frame("[other stacks]")); }

  [[nodiscard]] const Trie& trie() const { return trie_; }
  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }

 private:
  using Site = std::pair<const query::Code*, std::uint64_t>;
  struct SiteHash {
    std::size_t operator()(const Site& site) const;
  };

  std::uint32_t intern(Frame frame);
  std::uint32_t remark_frame(const std::string& name) { return intern({Frame::Kind::remark, name, name}); }
  void push_code(const query::Code& code, std::uint64_t offset, bool exact);
  [[nodiscard]] Frame code_frame(const query::Code& code, Detail detail) const;
  [[nodiscard]] std::vector<Frame> frames_at(const query::Code& code, std::uint64_t offset) const;
  std::uint32_t descend();

  Shape shape_;
  std::optional<query::Matching> matching_;
  Trie trie_;
  std::vector<Frame> frames_;
  std::unordered_map<std::string, std::uint32_t> frame_places_;
  std::unordered_map<Site, std::vector<std::uint32_t>, SiteHash> sites_;
  std::vector<std::uint32_t> path_;  ///< The frames of the hit at hand.
  std::vector<std::uint32_t> last_;  ///< The nodes of the one before, which mostly start alike.
};

}  // namespace pmc::calls
