// SPDX-License-Identifier: GPL-2.0-or-later
#include "calls/call_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "calls/stacks.h"
#include "text/suggest.h"

namespace pmc::calls {
namespace {

constexpr auto kCallKeys = std::to_array<query::Key>(
    {{"node"}, {"parent"}, {"depth"}, {"module"}, {"function", query::kCodeTrait}, {"recursion"}});

struct Call {
  std::uint32_t frame = 0;
  std::uint32_t recursion = 0;
};

struct Weight {
  Amount self;
  Amount inclusive;
};

/// The stacks, each turned and cut as the view wants it, merged again.
struct CallTree {
  Trie trie;
  std::vector<std::uint32_t> recursion;      ///< By node.
  std::vector<std::vector<Weight>> weights;  ///< By event and node.
};

std::vector<Call> without_recursion(const std::vector<std::uint32_t>& frames) {
  std::vector<Call> calls;
  for (const std::uint32_t frame : frames) {
    if (!calls.empty() && calls.back().frame == frame) {
      ++calls.back().recursion;
    } else {
      calls.push_back({frame});
    }
  }
  return calls;
}

/// Which frames are of the function that was asked for. Throws Error if none is.
std::vector<bool> focus_of(const std::vector<Frame>& frames, const std::string& function) {
  std::vector<bool> focus;
  for (const Frame& frame : frames) {
    focus.push_back(frame.kind != Frame::Kind::owner && query::matches_function({function}, frame.function));
  }
  if (frames.empty() || std::ranges::find(focus, true) != focus.end()) return focus;
  std::set<std::string> known;
  for (const Frame& frame : frames) known.emplace(query::without_parameters(frame.function));
  throw Error(fmt::format("no function '{}' is in any stack here", function),
              text::suggestion(function, {known.begin(), known.end()}, "--by function lists them"));
}

/// A function may be in a stack many times. Its callers start from the innermost and its callees from the
/// outermost, so that the sample counts once and still shows every call on its way.
void turn_to_view(std::vector<Call>& calls, View view, const std::vector<bool>& focus) {
  if (view == View::tree) return;
  if (view == View::callers) std::ranges::reverse(calls);
  calls.erase(calls.begin(),
              std::ranges::find_if(calls, [&](const Call& call) { return focus[call.frame]; }));
}

CallTree merge_calls(const Stacks& stacks, const CallQuery& query) {
  const std::vector<bool> focus =
      query.view == View::tree ? std::vector<bool>() : focus_of(stacks.tree.frames(), query.function);
  CallTree tree;
  for (const std::vector<Leaf>& leaves : stacks.leaves) {
    std::vector<Weight>& weights = tree.weights.emplace_back(tree.trie.nodes().size());
    for (const Leaf& leaf : leaves) {
      std::vector<Call> calls = without_recursion(stacks.tree.trie().path(leaf.node));
      const std::size_t whole = calls.size();
      turn_to_view(calls, query.view, focus);
      std::uint32_t node = 0;
      for (std::size_t depth = 0; depth < calls.size() && depth <= query.depth; ++depth) {
        node = tree.trie.child(node, calls[depth].frame);
        weights.resize(tree.trie.nodes().size());
        tree.recursion.resize(weights.size());
        tree.recursion[node] = std::max(tree.recursion[node], calls[depth].recursion);
        weights[node].inclusive += leaf.amount;
        const bool own = query.view == View::callers ? calls.size() == whole : depth + 1 == calls.size();
        if (own) weights[node].self += leaf.amount;
      }
      if (!calls.empty()) weights[0].inclusive += leaf.amount;
    }
  }
  for (std::vector<Weight>& weights : tree.weights) weights.resize(tree.trie.nodes().size());
  return tree;
}

class RowMaker {
 public:
  RowMaker(const CallTree& tree, const std::vector<Frame>& frames, query::Profile& profile)
      : tree_(tree), frames_(frames), profile_(profile) {}

  query::Profile::Ranking rank(std::size_t event, const CallQuery& query) {
    const std::vector<Weight>& weights = tree_.weights[event];
    std::vector<std::uint32_t> nodes;
    for (std::uint32_t node = 1; node < weights.size(); ++node) {
      if (weights[node].inclusive.samples > 0) nodes.push_back(node);
    }
    const std::size_t all = nodes.size();
    const double least = query.least_share * static_cast<double>(weights[0].inclusive.total);
    std::erase_if(nodes, [&](std::uint32_t node) {
      return static_cast<double>(weights[node].inclusive.total) < least;
    });
    // No node outweighs its parent or comes before it, so the heaviest ones hang together.
    std::ranges::stable_sort(nodes, std::greater(),
                             [&](std::uint32_t node) { return weights[node].inclusive.total; });
    if (query.limit != 0 && nodes.size() > query.limit) nodes.resize(query.limit);
    return {depth_first(nodes), all - nodes.size()};
  }

 private:
  std::vector<std::size_t> depth_first(const std::vector<std::uint32_t>& heaviest_first) {
    std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> children;
    for (const std::uint32_t node : heaviest_first) children[tree_.trie.nodes()[node].parent].push_back(node);
    std::vector<std::size_t> rows;
    for (std::vector<std::pair<std::uint32_t, std::int64_t>> pending{{0, -1}}; !pending.empty();) {
      const auto [node, depth] = pending.back();
      pending.pop_back();
      if (node != 0) rows.push_back(row_of(node, depth));
      const std::vector<std::uint32_t>& below = children[node];
      for (auto child = below.rbegin(); child != below.rend(); ++child)
        pending.emplace_back(*child, depth + 1);
    }
    return rows;
  }

  std::size_t row_of(std::uint32_t node, std::int64_t depth) {
    const auto [place, added] = places_.try_emplace(node, profile_.rows.size());
    if (!added) return place->second;
    const auto [parent, frame_index] = tree_.trie.nodes()[node];
    const Frame& frame = frames_[frame_index];
    query::Row& row = profile_.rows.emplace_back();
    row.labels = {std::int64_t{node},
                  parent == 0 ? query::Label() : std::int64_t{parent},
                  depth,
                  frame.origin == nullptr ? "" : frame.module,
                  frame.label,
                  std::int64_t{tree_.recursion[node]}};
    for (std::size_t event = 0; event < tree_.weights.size(); ++event) {
      const Weight& weight = tree_.weights[event][node];
      row.figures.push_back({weight.self, profile_.overview.events[event].active_seconds, weight.inclusive});
    }
    return place->second;
  }

  const CallTree& tree_;
  const std::vector<Frame>& frames_;
  query::Profile& profile_;
  std::unordered_map<std::uint32_t, std::size_t> places_;
};

}  // namespace

query::Profile make_call_report(query::History& history, const CallQuery& query) {
  Shape shape = query.shape;
  shape.stackless = Stackless::remark;
  const Stacks stacks = read_stacks(history, shape);
  if (!stacks.tree.frames().empty() && !stacks.overview.has_stacks()) {
    throw Error("these samples have no call stacks", "sample with --stacks unwind or --stacks fp");
  }
  const CallTree tree = merge_calls(stacks, query);
  query::Profile profile{.overview = stacks.overview, .inclusive = true};
  for (const query::Key& key : kCallKeys) profile.keys.push_back(&key);
  RowMaker maker(tree, stacks.tree.frames(), profile);
  for (std::size_t event = 0; event < tree.weights.size(); ++event) {
    profile.rankings.push_back(maker.rank(event, query));
  }
  return profile;
}

}  // namespace pmc::calls
