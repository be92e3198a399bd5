// SPDX-License-Identifier: GPL-2.0-or-later
// The page with its data inside, so that it needs nothing but a browser. page/file/stacks.js reads that data:
// JSON, with the bulk of it as packed numbers.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <protozero/varint.hpp>
#include <utility>

#include "present/browse/exported_verdicts.h"
#include "present/browse/page_json.h"
#include "present/format.h"
#include "present/gzip.h"
#include "present/page/page.h"
#include "query/browse/flame.h"
#include "query/browse/timeline.h"
#include "query/request.h"

namespace pmc::present {
namespace {

constexpr Nanos kMostSteps = 300;
constexpr std::size_t kMostPageChanges = 20;
constexpr std::size_t kMostPageVerdicts = 30;

/// Takes the side's stacks step by step and, in each, for every one of `events`.
void take_cells(std::vector<query::EventStacks>& cells, query::StackProfile& side,
                const std::vector<query::EventOverview>& events) {
  const std::vector<query::EventOverview>& own = side.overview.events;
  for (query::TimeStep& step : side.steps) {
    for (const query::EventOverview& event : events) {
      const std::size_t index = std::ranges::find(own, event.name, &query::EventOverview::name) - own.begin();
      cells.push_back(index == own.size() ? query::EventStacks() : std::move(step.events[index]));
    }
  }
}

/// New numbers, in the old order, for the nodes that lie on some leaf's stack. The others get 0.
std::vector<std::uint32_t> renumbered(const Trie& trie, const std::vector<query::EventStacks>& all) {
  std::vector<std::uint32_t> numbers(trie.nodes().size());
  for (const query::EventStacks& cells : all) {
    for (const query::Leaf& leaf : cells.leaves) {
      for (auto node = leaf.node; node != 0 && numbers[node] == 0; node = trie.nodes()[node].parent)
        numbers[node] = 1;
    }
  }
  std::uint32_t last = 0;
  for (std::uint32_t& number : numbers) number = number == 0 ? 0 : ++last;
  return numbers;
}

/// Varints: the count of nodes below the root, and for each the distance back to its parent and its frame.
/// Then for all cells in turn: nanoseconds, the count of leaves, and for each the distance from the node
/// before, its samples and its total.
std::string packed_numbers(const Trie& trie, const std::vector<query::EventStacks>& all) {
  const std::vector<std::uint32_t> numbers = renumbered(trie, all);
  std::string bytes;
  const auto put = [&](std::uint64_t number) { protozero::write_varint(std::back_inserter(bytes), number); };
  put(std::ranges::max(numbers));
  for (std::size_t node = 1; node < numbers.size(); ++node) {
    if (numbers[node] == 0) continue;
    put(numbers[node] - numbers[trie.nodes()[node].parent]);
    put(trie.nodes()[node].frame);
  }
  for (const query::EventStacks& cells : all) {
    put(std::llround(cells.seconds * kSecond));
    put(cells.leaves.size());
    std::uint32_t before = 0;
    for (const query::Leaf& leaf : cells.leaves) {
      put(numbers[leaf.node] - std::exchange(before, numbers[leaf.node]));
      put(leaf.amount.samples);
      put(leaf.amount.total);
    }
  }
  return base64(gzip(bytes));
}

Json side_json(const query::StackProfile& side) {
  Json steps = Json::array();
  for (const query::TimeStep& step : side.steps)
    steps.push_back(Json::array({step.from / kMillisecond, step.to / kMillisecond}));
  Object object;
  return add_events(add_head(object, side.overview), side.overview).set("steps", std::move(steps)).take();
}

Json changes_json(const query::Changes& changes) {
  Json list = Json::parse(format_named("json").changes(changes, {}))["changes"];
  for (Json& change : list) change.erase("diff");  // It has the paths of this machine.
  return list;
}

/// What explain says of the hottest functions, or why it says nothing.
Json explanation_json(const query::Selection& selection, WallTime now) {
  query::Request request{.selection = selection,
                         .breakdown = {.by = {"function"}, .limit = kMostPageVerdicts}};
  request.selection.filter.events.clear();
  request.shape.reads_files = true;
  try {
    return Json::parse(format_named("json").explanation(query::make_explanation(request, now), {}));
  } catch (const Error& error) {
    return Object().text("error", error.what()).take();
  }
}

query::StackProfile read_base(query::History& base, const query::StackProfile& now, query::StackTree& tree) {
  query::StackProfile side = query::read_stacks(base, tree, 1);
  const query::Overview& overview = side.overview;
  if (overview.windows == 0) {
    throw Error("the base: " + (overview.warnings.empty() ? "no samples" : overview.warnings.back()));
  }
  const auto shared = [&](const query::EventOverview& event) {
    return std::ranges::count(overview.events, event.name, &query::EventOverview::name) > 0;
  };
  if (!now.steps.empty() && std::ranges::none_of(now.overview.events, shared)) {
    throw Error("the two sides have no event in common", "sample both with the same --events");
  }
  return side;
}

}  // namespace

Export html(query::History& history, const ExportOptions& options) {
  query::History* const base = options.base;
  if (base != nullptr && options.limit != 0) {
    throw UsageError("a stack that --limit dropped on one side would look new or gone", "leave --limit out");
  }
  query::StackShape shape = options.shape;
  shape.waits_on_top = true;
  query::StackTree tree(shape, query::Stackless::module);
  if (base != nullptr) tree.match(query::match_modules(*base, history));
  std::vector<WallTime> cuts = query::timeline_cuts(history);
  std::vector<RangePair> pairs = pairs_at_cuts(history, cuts);
  const query::Changes changes =
      query::find_changes(history, history.selection(), {.by = {"function"}, .limit = kMostPageChanges});
  // The changes take turns with the cuts, and their sides are whole steps.
  for (std::size_t index = 0; index < changes.changes.size(); ++index) {
    const query::RateChange& change = changes.changes[index];
    pairs.insert(pairs.begin() + static_cast<std::ptrdiff_t>(std::min(2 * index + 1, pairs.size())),
                 RangePair{{change.since, change.at}, {change.at, change.until}});
    cuts.insert(cuts.end(), {change.since, change.at, change.until});
  }
  std::ranges::sort(cuts);
  query::StackProfile now = query::read_stacks(history, tree, kMostSteps, cuts);
  history.add_markers(now.overview, query::kMostTimelineMarkers);
  if (options.shape.detail >= query::FrameDetail::address) query::warn_of_skid(now.overview);
  query::keep_heaviest(now, options.limit, tree);

  std::vector<std::string>& warnings = now.overview.warnings;
  if (now.overview.more_markers)
    warnings.push_back(fmt::format("only the last {} markers are shown", query::kMostTimelineMarkers));
  query::StackProfile before = base == nullptr ? query::StackProfile() : read_base(*base, now, tree);
  for (const std::string& warning : before.overview.warnings) warnings.push_back("the base: " + warning);

  const std::vector<query::TreeFrame>& frames = tree.frames();
  Object data;
  add_history(data, query::run_periods(history), now.overview.filter)
      .set("now", side_json(now))
      .set("base", base == nullptr ? Json() : side_json(before))
      .set("verdicts",
           base == nullptr || now.steps.empty() ? Json::array() : verdicts_json(*base, history, frames))
      .set("judged_pairs", judged_pairs_json(history, now.overview, pairs, frames))
      .set("changes", changes_json(changes))
      .set("explanation", explanation_json(history.selection(), history.now()))
      .set("frames", array_of(frames, frame_json))
      .set("frame_ids", array_of(frames, query::frame_id));
  std::vector<query::EventStacks> cells;
  for (query::StackProfile* side : {&now, &before}) take_cells(cells, *side, now.overview.events);
  return {page_with(data.set("packed", packed_numbers(tree.trie(), cells)).take().dump()), warnings};
}

}  // namespace pmc::present
