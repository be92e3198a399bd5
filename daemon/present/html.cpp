// SPDX-License-Identifier: GPL-2.0-or-later
// The page's data, which page/profile.js reads: JSON, with the bulk of it as packed numbers.
#include "present/html.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <protozero/varint.hpp>
#include <utility>

#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "base/text/json_string.h"
#include "page_sources.h"
#include "present/text/text_parts.h"
#include "query/calls/timeline.h"

namespace pmc::present {
namespace {

using text::json_array;
using text::json_string;

constexpr Nanos kMostSteps = 300;
constexpr std::size_t kMostPageMarkers = 1000;
constexpr std::size_t kFactsWidth = 120;

/// One event in one step.
struct Cells {
  double seconds = 0;
  std::vector<query::Leaf> leaves;
};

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

/// Step by step and, in each, for every one of `events`.
void add_cells(std::vector<Cells>& cells, const query::Timeline& side,
               const std::vector<query::EventOverview>& events) {
  const std::vector<query::EventOverview>& own = side.overview.events;
  for (const query::TimeStep& step : side.steps) {
    for (const query::EventOverview& event : events) {
      const std::size_t index = std::ranges::find(own, event.name, &query::EventOverview::name) - own.begin();
      cells.push_back(index == own.size() ? Cells() : Cells{step.seconds[index], step.sums.of(index)});
    }
  }
}

/// New numbers, in the old order, for the nodes that lie on some leaf's stack. The others get 0.
std::vector<std::uint32_t> renumbered(const query::Trie& trie, const std::vector<Cells>& all) {
  std::vector<std::uint32_t> numbers(trie.nodes().size());
  for (const Cells& cells : all) {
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
std::string packed_numbers(const query::Trie& trie, const std::vector<Cells>& all) {
  const std::vector<std::uint32_t> numbers = renumbered(trie, all);
  std::string bytes;
  const auto put = [&](std::uint64_t number) { protozero::write_varint(std::back_inserter(bytes), number); };
  put(std::ranges::max(numbers));
  for (std::size_t node = 1; node < numbers.size(); ++node) {
    if (numbers[node] == 0) continue;
    put(numbers[node] - numbers[trie.nodes()[node].parent]);
    put(trie.nodes()[node].frame);
  }
  for (const Cells& cells : all) {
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

std::string shown(std::string_view bytes) {
  return json_string(text::printable(bytes));
}

const char* frame_class(const query::TreeFrame& frame) {
  if (frame.kind == query::TreeFrame::Kind::owner) return "owner";
  if (frame.origin == nullptr) return "remark";
  const ModuleKind kind = frame.origin->kind;
  if (kind == ModuleKind::jit) return "jit";
  if (kind == ModuleKind::unknown) return "unknown";
  if (kind == ModuleKind::unsampled || kind == ModuleKind::idle) return "remark";
  if (kind != ModuleKind::file && kind != ModuleKind::vdso) return "kernel";
  return kind == ModuleKind::vdso || frame.origin->name.find(".so") != std::string::npos ? "library"
                                                                                         : "program";
}

std::string frame_json(const query::TreeFrame& frame) {
  return fmt::format(R"([{},{},"{}"])", shown(frame.label()), shown(frame.module), frame_class(frame));
}

std::string page_event_json(const query::EventOverview& event) {
  return fmt::format(R"({{"name":{},"time":{},"facts":{}}})", shown(event.name),
                     event.unit == Unit::nanoseconds,
                     json_string(event_head(event, query::Population::samples, kFactsWidth)));
}

std::string page_marker_json(const Marker& marker) {
  const bool valued = marker.value != query::Label();
  return fmt::format("[{},{}]", marker.time / kMillisecond,
                     shown(marker.name + (valued ? " " + query::label_text(marker.value) : "")));
}

std::string side_json(const query::Timeline& side) {
  const auto span = [](const query::TimeStep& step) {
    return fmt::format("[{},{}]", step.from / kMillisecond, step.to / kMillisecond);
  };
  const query::Overview& overview = side.overview;
  return fmt::format(R"({{"facts":{},"secondsPerRun":{},"steps":{}}})",
                     json_string(report_head(overview, kFactsWidth)),
                     side.per_run && !overview.runs.empty()
                         ? overview.sampled_seconds / static_cast<double>(overview.runs.size())
                         : 0,
                     json_array(side.steps, span, ","));
}

std::string page_title(const query::Overview& overview) {
  if (overview.runs.empty()) return "No samples";
  const Run& run = overview.runs.back().stored.run;
  return run.scope + " on " + (overview.several_hosts() ? "several hosts" : run.host) +
         (overview.filter.empty() ? "" : ", " + overview.filter);
}

std::string page_data(const query::Timeline& now, const query::Timeline* base, const query::StackTree& tree,
                      const std::vector<std::string>& warnings) {
  const query::Overview& overview = now.overview;
  std::vector<Cells> cells;
  add_cells(cells, now, overview.events);
  if (base != nullptr) add_cells(cells, *base, overview.events);
  return fmt::format(
      R"({{"title":{},"zone":{},"zoneOffset":{},"warnings":{},"events":{},"markers":{},"now":{},)"
      "\n"
      R"("base":{},"frames":{},"packed":"{}"}})",
      shown(page_title(overview)), shown(text::format_local(overview.from, "%Z")),
      text::zone_offset(overview.from) / kMillisecond, json_array(warnings, shown),
      json_array(overview.events, page_event_json), json_array(overview.markers, page_marker_json),
      side_json(now), base == nullptr ? "null" : side_json(*base),
      json_array(tree.frames(), frame_json, ",\n"), packed_numbers(tree.trie(), cells));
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

query::Timeline read_base(query::History& base, const query::Timeline& now, query::StackTree& tree) {
  query::Timeline side = query::read_timeline(base, tree, 1);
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

Export html(query::History& history, query::History* base, ExportOptions options) {
  if (base != nullptr && options.limit != 0) {
    throw UsageError("a stack that --limit dropped on one side would look new or gone", "leave --limit out");
  }
  options.shape.stackless = query::Stackless::module;
  query::StackTree tree(options.shape);
  if (base != nullptr) tree.match(query::match_modules(*base, history));
  query::Timeline now = query::read_timeline(history, tree, kMostSteps);
  history.add_markers(now.overview, kMostPageMarkers);
  if (options.shape.detail >= query::FrameDetail::address) query::warn_of_skid(now.overview);
  // With a base, frames are matched as they come.
  if (base == nullptr) {
    const std::vector<std::uint32_t> numbers = tree.settle();
    for (query::TimeStep& step : now.steps) step.sums.renumber(numbers);
  }
  query::keep_heaviest(now, options.limit, tree);

  std::vector<std::string> warnings = now.overview.warnings;
  if (now.overview.more_markers)
    warnings.push_back(fmt::format("only the last {} markers are shown", kMostPageMarkers));
  std::optional<query::Timeline> before;
  if (base != nullptr) {
    before = read_base(*base, now, tree);
    now.per_run = before->per_run = holds_whole_commands(history) && holds_whole_commands(*base);
    for (const std::string& warning : before->overview.warnings) warnings.push_back("the base: " + warning);
  }
  return {filled_page(page_data(now, before ? &*before : nullptr, tree, warnings)), warnings};
}

}  // namespace pmc::present
