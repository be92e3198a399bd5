// SPDX-License-Identifier: GPL-2.0-or-later
// One page with a timeline, a flame graph and tables, which needs nothing but a browser. With a base, it
// colours each frame by the change in its rate. page/profile.js reads its data: JSON, with the bulk of it as
// packed numbers.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <protozero/varint.hpp>
#include <utility>

#include "base/model/wait.h"
#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "page_sources.h"
#include "present/format.h"
#include "present/gzip.h"
#include "present/json_parts.h"
#include "present/text/text_parts.h"
#include "query/calls/stacks.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

using text::printable;

constexpr Nanos kMostSteps = 300;
constexpr std::size_t kMostPageMarkers = 1000;
constexpr std::size_t kFactsWidth = 120;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : bytes) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) digits += kDigits[bits >> (count - 6) & 63U];
  }
  if (count > 0) digits += kDigits[bits << (6 - count) & 63U];
  return digits.append((4 - digits.size() % 4) % 4, '=');
}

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

const char* frame_class(const query::TreeFrame& frame) {
  if (frame.kind == query::TreeFrame::Kind::owner) return "owner";
  if (frame.origin == nullptr) return "remark";
  const ModuleTraits& traits = traits_of(frame.origin->kind);
  return traits.in_file && frame.origin->name.find(".so") != std::string::npos ? "library" : traits.category;
}

/// With `per_run`, a comparison goes by the side's total for each run, and not by its rate.
Json side_json(const query::StackProfile& side, bool per_run) {
  const query::Overview& overview = side.overview;
  const auto runs = static_cast<double>(overview.runs.size());
  Json steps = Json::array();
  for (const query::TimeStep& step : side.steps)
    steps.push_back({step.from / kMillisecond, step.to / kMillisecond});
  return {
      {"facts", text::valid_utf8(report_head(overview, kFactsWidth) + sampling_facts(overview, kFactsWidth))},
      {"secondsPerRun", per_run && runs > 0 ? overview.sampled_seconds / runs : 0},
      {"steps", std::move(steps)}};
}

std::string page_title(const query::Overview& overview) {
  if (overview.runs.empty()) return "No samples";
  const Run& run = overview.runs.back().stored.run;
  return run.scope + " on " + (overview.several_hosts() ? "several hosts" : run.host) +
         (overview.filter.empty() ? "" : ", " + overview.filter);
}

Json idle_threads_json(const query::EventOverview& event) {
  if (!query::has_events(event.idle_threads)) return nullptr;
  return {{"name", query::kIdleThreadsName},
          {"samples", event.idle_threads.samples},
          {"rate", query::per_second(event.idle_threads, event.active_seconds)},
          {"meaning", kIdleThreadsMeaning}};
}

/// All of the page's data that is neither a side's nor a stack's.
Json head_json(const query::Overview& overview, const std::vector<std::string>& warnings) {
  Json data{{"title", printable(page_title(overview))},
            {"zone", printable(text::format_local(overview.from, "%Z"))},
            {"zoneOffset", text::zone_offset(overview.from) / kMillisecond}};
  for (const char* key : {"warnings", "events", "markers"}) data[key] = Json::array();
  for (const std::string& warning : warnings) data["warnings"].push_back(printable(warning));
  for (const query::EventOverview& event : overview.events) {
    data["events"].push_back(
        {{"name", printable(event.name)},
         {"time", event.unit == Unit::nanoseconds},
         {"idleThreads", idle_threads_json(event)},
         {"facts", text::valid_utf8(event_head(event, query::Population::samples, kFactsWidth) +
                                    event_facts(event, query::Population::samples, kFactsWidth))}});
  }
  for (const Marker& marker : overview.markers) {
    const std::string value = marker.value == query::Label() ? "" : " " + query::label_text(marker.value);
    data["markers"].push_back({marker.time / kMillisecond, printable(marker.name + value)});
  }
  return data;
}

/// Without a '<', which JSON has only in its strings, no name can end the script element.
std::string script_text(const Json& data) {
  std::string safe;
  for (const char c : text::printable_json(data.dump()))
    safe += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return safe;
}

std::string filled_page(const std::string& data) {
  std::string page = kPageHtml;
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  fill("/* style */", kPageStyle);
  fill("/* script */", kPageScript);
  fill("/* data */", data);  // Last, since a name in it might look like a slot.
  return page;
}

bool holds_whole_commands(query::History& history) {
  const query::History::Coverage coverage = history.coverage();
  return coverage.whole_runs && coverage.only_commands;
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
  query::StackProfile now = query::read_stacks(history, tree, kMostSteps);
  history.add_markers(now.overview, kMostPageMarkers);
  if (options.shape.detail >= query::FrameDetail::address) query::warn_of_skid(now.overview);
  query::keep_heaviest(now, options.limit, tree);

  std::vector<std::string> warnings = now.overview.warnings;
  if (now.overview.more_markers)
    warnings.push_back(fmt::format("only the last {} markers are shown", kMostPageMarkers));
  query::StackProfile before = base == nullptr ? query::StackProfile() : read_base(*base, now, tree);
  for (const std::string& warning : before.overview.warnings) warnings.push_back("the base: " + warning);
  const bool per_run = base != nullptr && holds_whole_commands(history) && holds_whole_commands(*base);

  Json data = head_json(now.overview, warnings);
  data["now"] = side_json(now, per_run);
  data["base"] = base == nullptr ? Json() : side_json(before, per_run);
  Json& frames = data["frames"] = Json::array();
  for (const query::TreeFrame& frame : tree.frames()) {
    frames.push_back({printable(frame.label()), printable(frame.module), frame_class(frame)});
  }
  Json& stalls = data["stalls"] = Json::array();
  for (const char* reason : kWaitNames) {
    if (query::names_stall(reason)) stalls.push_back(reason);
  }
  std::vector<query::EventStacks> cells;
  for (query::StackProfile* side : {&now, &before}) take_cells(cells, *side, now.overview.events);
  data["packed"] = packed_numbers(tree.trie(), cells);
  return {filled_page(script_text(data)), warnings};
}

}  // namespace pmc::present
