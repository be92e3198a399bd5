// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/call_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text/suggest.h"
#include "query/waits.h"

namespace pmc::query {

Keys call_keys() {
  static constexpr auto kCallKeys = std::to_array<Key>(
      {{"node"}, {"parent"}, {"depth"}, {"module"}, {"function", kCodeField}, {"recursion"}});
  Keys keys;
  for (const Key& key : kCallKeys) keys.push_back(&key);
  return keys;
}

template <typename Iterator>
void CallPaths::add_levels(Iterator call, const Iterator& end) {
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
bool CallPaths::turn_to_view(const std::vector<Call>& calls, std::size_t owners) {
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

CallPaths::Path CallPaths::add(const Hit& hit, const SelectedRun& run) {
  const std::vector<Call>& calls = stacks_.calls_of(hit, run);
  const std::size_t owners = query_.view == CallView::callees ? query_.shape.owners.size() : 0;
  if (!turn_to_view(calls, owners)) return {};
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
  return {std::span(path_).first(path_.size() - own), std::span(path_).last(own)};
}

void CallPaths::check(std::initializer_list<const Overview*> scans) const {
  for (const Overview* scan : scans) {
    if (std::ranges::none_of(scan->events, [](const auto& event) { return event.amount.samples > 0; }))
      continue;
    if (!scan->has_stacks())
      throw Error("these samples have no call stacks", "sample with --stacks unwind or --stacks fp");
    if (!path_.empty()) continue;
    if (!scan->filter.empty()) {
      throw Error(fmt::format("no sample that passes {} has a function '{}' in its stack", scan->filter,
                              query_.function),
                  "filters go by the code that was running, so loosen them, or check the name");
    }
    const bool folded = std::ranges::any_of(scan->events, has_events, &EventOverview::idle_threads);
    throw Error(fmt::format("no function '{}' is in any stack here", query_.function),
                text::suggestion(query_.function, stacks_.function_names(), "--by function lists them") +
                    (folded ? " (--all-waits looks in idle threads too)" : ""));
  }
}

std::vector<std::uint32_t> CallPaths::settle() {
  std::vector<std::uint32_t> numbers = stacks_.settle();
  for (std::size_t node = 1; node < numbers.size(); ++node) {
    const std::uint32_t moved = std::exchange(recursion_[node], 0);
    recursion_[numbers[node]] = std::max(recursion_[numbers[node]], moved);
  }
  return numbers;
}

std::vector<Label> CallPaths::names_of(std::uint32_t node) const {
  const TreeFrame& frame = frame_of(node);
  return {
      {}, {}, {}, frame.origin == nullptr ? "" : frame.module, frame.label(), std::int64_t{recursion_[node]}};
}

bool CallPaths::comes_first(std::uint32_t node) const {
  const TreeFrame& frame = frame_of(node);
  return query_.stalls_first && frame.kind == TreeFrame::Kind::owner && frame.module == kWaitKey &&
         names_stall(frame.function);
}

bool CallPaths::leads(std::uint32_t node) const {
  return comes_first(node) && stacks_.trie().nodes()[node].parent == 0;
}

std::vector<CallPaths::Listed> CallPaths::list(std::span<const std::uint32_t> nodes,
                                               const std::function<double(std::uint32_t)>& weight) {
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> children;
  for (const std::uint32_t node : nodes) children[stacks_.trie().nodes()[node].parent].push_back(node);
  // The order in which a scan met the stacks must not show.
  const auto is_before = [&](std::uint32_t one, std::uint32_t other) {
    if (comes_first(one) != comes_first(other)) return comes_first(one);
    if (weight(one) != weight(other)) return weight(one) > weight(other);
    return std::pair(frame_of(one).module, frame_of(one).label()) <
           std::pair(frame_of(other).module, frame_of(other).label());
  };
  for (auto& [parent, below] : children) std::ranges::stable_sort(below, is_before);
  std::vector<Listed> listed;
  for (std::vector<std::pair<std::uint32_t, std::int64_t>> pending{{0, -1}}; !pending.empty();) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (const auto below = children.find(node); below != children.end()) {
      for (auto child = below->second.rbegin(); child != below->second.rend(); ++child)
        pending.emplace_back(*child, depth + 1);
    }
    if (node == 0) continue;
    std::vector<Label>& labels = listed.emplace_back(Listed{node, names_of(node)}).labels;
    labels[kNodeLabel] = numbers_.try_emplace(node, numbers_.size() + 1).first->second;
    if (depth > 0) labels[kParentLabel] = numbers_.at(stacks_.trie().nodes()[node].parent);
    labels[kDepthLabel] = depth;
  }
  return listed;
}

}  // namespace pmc::query
