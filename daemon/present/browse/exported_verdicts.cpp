// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/browse/exported_verdicts.h"

#include <fmt/core.h>

#include <map>

#include "present/browse/page_json.h"
#include "query/browse/marks.h"

namespace pmc::present {
namespace {

constexpr std::size_t kLargestRows = 300;
constexpr std::size_t kMostJudgedCuts = 8;
/// In hits, for all of them together.
constexpr std::uint64_t kWorkForCuts = 4'000'000;

Json judged_table_json(const query::Comparison& comparison, const query::EventComparison& event,
                       const query::Matching& matching, std::span<const query::TreeFrame> frames) {
  std::vector<const query::RowChange*> by_size;
  by_size.reserve(event.rows.size());
  for (const query::RowChange& row : event.rows) by_size.push_back(&row);
  std::ranges::stable_sort(by_size, std::greater(), [](const query::RowChange* row) {
    return std::max(row->value, row->inclusive.value);
  });
  std::map<const query::RowChange*, std::size_t> places;
  Json rows = Json::array();
  for (std::size_t rank = 0; rank < by_size.size(); ++rank) {
    const query::RowChange* row = by_size[rank];
    const auto rank_of_change = static_cast<std::size_t>(row - event.rows.data());
    if (!row->significant && std::min(rank, rank_of_change) >= kLargestRows) continue;
    places[row] = rows.size();
    rows.push_back(compared_row_json(comparison, event, *row));
  }
  Json frame_rows = Json::array();
  const std::vector<const query::RowChange*> of_frames = query::rows_of_frames(frames, event, matching);
  for (std::size_t frame = 0; frame < of_frames.size(); ++frame) {
    if (const auto place = places.find(of_frames[frame]); place != places.end())
      frame_rows.push_back(Json::array({frame, place->second}));
  }
  return Object()
      .text("event", event.name)
      .set("by", key_names(event.keys))
      .set("comparison", comparison_head_json(comparison, event))
      .set("rows_left_out", event.rows.size() - places.size())
      .set("rows", std::move(rows))
      .set("frame_rows", std::move(frame_rows))
      .take();
}

query::Selection part_of(query::Selection selection, WallTime from, WallTime to) {
  const auto spelt = [](WallTime time) { return fmt::format("@{}.{:09}", time / kSecond, time % kSecond); };
  selection.since = spelt(from);
  selection.until = spelt(to);
  return selection;
}

}  // namespace

Json verdicts_json(query::History& base, query::History& now, std::span<const query::TreeFrame> frames) {
  Json tables = Json::array();
  for (const char* key : {"function", "module"}) {
    query::Matching matching;
    const query::Comparison comparison =
        query::compare(base, now, {.by = {key}, .totals = query::Totals::beside}, {}, {}, &matching);
    for (const query::EventComparison& event : comparison.events)
      tables.push_back(judged_table_json(comparison, event, matching, frames));
  }
  return tables;
}

Json verdicts_at_cuts(query::History& history, const query::Overview& overview,
                      std::span<const WallTime> cuts, std::span<const query::TreeFrame> frames) {
  // A cut that has no window since the one before starts nothing new.
  std::map<WallTime, query::Range> parts;
  for (const query::ScannedWindow& window : history.windows()) {
    const auto after = std::ranges::upper_bound(cuts, window.span.middle());
    query::Range& part =
        parts
            .try_emplace(after == cuts.begin() ? INT64_MIN : *(after - 1), query::Range{INT64_MAX, INT64_MIN})
            .first->second;
    part = {std::min(part.since, window.span.from), std::max(part.until, window.span.to)};
  }
  Json all = Json::array();
  if (parts.size() < 2) return all;
  const std::uint64_t work_of_one = std::max<std::uint64_t>(1, 2 * overview.work / parts.size());
  std::size_t left = std::min<std::uint64_t>(kMostJudgedCuts, kWorkForCuts / work_of_one);
  for (auto part = std::prev(parts.end()); part != parts.begin() && left > 0; --part, --left) {
    const query::Range& before = std::prev(part)->second;
    const query::Range& after = part->second;
    try {
      query::History base(part_of(history.selection(), before.since, before.until + 1), overview.to);
      query::History now(part_of(history.selection(), after.since, after.until + 1), overview.to);
      all.push_back(Object()
                        .time("base_from", before.since)
                        .time("base_to", before.until)
                        .time("from", after.since)
                        .time("to", after.until)
                        .set("tables", verdicts_json(base, now, frames))
                        .take());
    } catch (const Error&) {
      continue;  // The sides have nothing in common, and the page shows them without verdicts.
    }
  }
  return all;
}

}  // namespace pmc::present
