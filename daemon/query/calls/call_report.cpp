// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/call_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/text/suggest.h"
#include "query/calls/stack_tree.h"
#include "query/inclusive.h"

namespace pmc::query {
namespace {

constexpr auto kCallKeys = std::to_array<Key>(
    {{"node"}, {"parent"}, {"depth"}, {"module"}, {"function", kCodeField}, {"recursion"}});

Error no_such_function(const std::string& function, const StackTree& stacks, const std::string& filter) {
  if (!filter.empty()) {
    return {fmt::format("no sample that passes {} has a function '{}' in its stack", filter, function),
            "filters go by the code that was running, so loosen them, or check the name"};
  }
  return {fmt::format("no function '{}' is in any stack here", function),
          text::suggestion(function, stacks.function_names(), "--by function lists them")};
}

/// Turns and cuts each stack as the view wants it before it is added, so that only nodes that can be
/// shown take memory.
class CallTree : public Visitor {
 public:
  explicit CallTree(const CallQuery& query) : query_(query), stacks_(query.shape, Stackless::remark) {
    stacks_.focus_on(query.function);
  }

  void begin(const ScannedWindow& window) override { run_ = window.run; }

  void hit(const Hit& hit) override {
    const std::vector<Call>& calls = stacks_.calls_of(hit, *run_);
    const std::size_t owners = query_.view == CallView::callees ? query_.shape.owners.size() : 0;
    if (!turn_to_view(calls, owners)) return;
    path_.assign(1, 0);
    for (std::size_t depth = 0; depth < levels_.size() && depth - std::min(depth, owners) <= query_.depth;
         ++depth) {
      const std::uint32_t node = path_.emplace_back(stacks_.child(path_.back(), levels_[depth].frame));
      if (node >= recursion_.size()) recursion_.resize(node + 1);
      recursion_[node] = std::max(recursion_[node], levels_[depth].recursion);
    }
    // Among callers, a sample in the function itself is every level's own. Otherwise it is the last level's.
    std::size_t own = path_.size() > levels_.size() ? 1 : 0;
    if (query_.view == CallView::callers) own = calls.back().focused ? path_.size() - 1 : 0;
    for (const std::uint32_t node : std::span(path_).last(own)) sums_.add_self(hit, node);
    for (const std::uint32_t node : std::span(path_).first(path_.size() - own))
      sums_.add_caller(hit.event, node, hit.amount);
  }

  /// Scans the history, once.
  Profile report(History& history) {
    profile_.overview = history.scan({Grain::stack}, *this);
    Overview& overview = profile_.overview;
    if (query_.shape.detail >= FrameDetail::address) warn_of_skid(overview);
    if (std::ranges::any_of(overview.events, [](const auto& event) { return event.amount.samples > 0; })) {
      if (!overview.has_stacks()) {
        throw Error("these samples have no call stacks", "sample with --stacks unwind or --stacks fp");
      }
      if (path_.empty()) throw no_such_function(query_.function, stacks_, overview.filter);
    }
    const std::vector<std::uint32_t> numbers = stacks_.settle();
    sums_.renumber(numbers);
    for (std::size_t node = 1; node < numbers.size(); ++node) {
      const std::uint32_t moved = std::exchange(recursion_[node], 0);
      recursion_[numbers[node]] = std::max(recursion_[numbers[node]], moved);
    }
    for (const Key& key : kCallKeys) profile_.keys.push_back(&key);
    for (std::size_t event = 0; event < overview.events.size(); ++event)
      profile_.rankings.push_back(rank(event));
    return std::move(profile_);
  }

 private:
  struct Level {
    std::uint32_t frame = 0;
    std::uint32_t recursion = 0;
  };

  template <typename Iterator>
  void add_levels(Iterator call, const Iterator& end) {
    for (; call != end; ++call) {
      if (levels_.empty() || levels_.back().frame != call->frame) {
        levels_.push_back({call->frame});
      } else if (query_.shape.detail != FrameDetail::module) {
        ++levels_.back().recursion;
      }
    }
  }

  /// A function may be in a stack many times. Its callers start from the innermost and its callees from the
  /// outermost, so that the sample counts once and still shows every call on its way.
  bool turn_to_view(const std::vector<Call>& calls, std::size_t owners) {
    levels_.clear();
    const auto focused = std::mem_fn(&Call::focused);
    if (query_.view == CallView::tree) {
      add_levels(calls.begin(), calls.end());
    } else if (query_.view == CallView::callers) {
      add_levels(std::find_if(calls.rbegin(), calls.rend(), focused), calls.rend());
    } else if (const auto first = std::ranges::find_if(calls, focused); first != calls.end()) {
      add_levels(calls.begin(), calls.begin() + static_cast<std::ptrdiff_t>(owners));
      add_levels(first, calls.end());
    }
    return !levels_.empty();
  }

  Profile::Ranking rank(std::size_t event) {
    const auto total = [&](std::uint32_t node) { return sums_.inclusive(event, node).total; };
    std::vector<std::uint32_t> nodes;
    for (std::uint32_t node = 1; node < stacks_.trie().nodes().size(); ++node) {
      if (has_events(sums_.inclusive(event, node))) nodes.push_back(node);
    }
    const std::size_t all = nodes.size();
    const double least = query_.least_share * static_cast<double>(total(0));
    std::erase_if(nodes, [&](std::uint32_t node) { return static_cast<double>(total(node)) < least; });
    // No node outweighs its parent or comes before it, so the parent of a node that is kept is kept too.
    std::ranges::stable_sort(nodes, std::greater(), total);
    if (query_.limit != 0 && nodes.size() > query_.limit) nodes.resize(query_.limit);
    return {depth_first(event, nodes), all - nodes.size()};
  }

  std::vector<std::size_t> depth_first(std::size_t event, const std::vector<std::uint32_t>& heaviest_first) {
    std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> children;
    for (const std::uint32_t node : heaviest_first)
      children[stacks_.trie().nodes()[node].parent].push_back(node);
    // The order in which a scan met the stacks must not show.
    const auto is_before = [&](std::uint32_t one, std::uint32_t other) {
      const auto [ours, theirs] =
          std::pair(sums_.inclusive(event, one).total, sums_.inclusive(event, other).total);
      const TreeFrame& first = stacks_.frames()[stacks_.trie().nodes()[one].frame];
      const TreeFrame& second = stacks_.frames()[stacks_.trie().nodes()[other].frame];
      return ours != theirs
                 ? ours > theirs
                 : std::pair(first.module, first.label()) < std::pair(second.module, second.label());
    };
    for (auto& [parent, below] : children) std::ranges::stable_sort(below, is_before);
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
    const auto [known, added] = rows_of_nodes_.try_emplace(node, profile_.rows.size());
    if (!added) return known->second;
    const auto [parent, frame_index] = stacks_.trie().nodes()[node];
    const TreeFrame& frame = stacks_.frames()[frame_index];
    Row& row = profile_.rows.emplace_back();
    row.labels = {static_cast<std::int64_t>(known->second + 1),
                  parent == 0 ? Label() : static_cast<std::int64_t>(rows_of_nodes_.at(parent) + 1),
                  depth,
                  frame.origin == nullptr ? "" : frame.module,
                  frame.label(),
                  std::int64_t{recursion_[node]}};
    const std::vector<EventOverview>& events = profile_.overview.events;
    for (std::size_t event = 0; event < events.size(); ++event) {
      row.figures.push_back(
          {sums_.self(event, node), events[event].active_seconds, sums_.inclusive(event, node)});
    }
    return known->second;
  }

  const CallQuery& query_;
  StackTree stacks_;
  const SelectedRun* run_ = nullptr;
  std::vector<Level> levels_;        ///< Of the hit at hand.
  std::vector<std::uint32_t> path_;  ///< Its nodes, from the root.
  InclusiveSums sums_;               ///< By node. The root has all samples that the view shows.
  std::vector<std::uint32_t> recursion_;
  Profile profile_{.inclusive = true};
  std::unordered_map<std::uint32_t, std::size_t> rows_of_nodes_;
};

}  // namespace

Profile make_call_report(History& history, const CallQuery& query) {
  return CallTree(query).report(history);
}

}  // namespace pmc::query
