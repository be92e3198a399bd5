// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/browse/exported_verdicts.h"

#include <fmt/core.h>

#include <map>

#include "present/browse/page_json.h"
#include "query/browse/marks.h"

namespace pmc::present {
namespace {

constexpr std::size_t kLargestRows = 300;
constexpr std::size_t kMostJudgedPairs = 12;
/// In hits, for all of them together.
constexpr double kWorkForPairs = 2'000'000;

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

query::Selection part_of(query::Selection selection, const query::Range& range) {
  const auto spelt = [](WallTime time) { return fmt::format("@{}.{:09}", time / kSecond, time % kSecond); };
  selection.since = spelt(range.since);
  selection.until = spelt(range.until + 1);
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

std::vector<RangePair> pairs_at_cuts(query::History& history, std::span<const WallTime> cuts) {
  // A cut that has no window since the one before starts nothing new.
  std::map<std::ptrdiff_t, query::Range, std::greater<>> parts;
  for (const query::ScannedWindow& window : history.windows()) {
    const std::ptrdiff_t number = std::ranges::upper_bound(cuts, window.span.middle()) - cuts.begin();
    query::Range& part = parts.try_emplace(number, query::Range{INT64_MAX, INT64_MIN}).first->second;
    part = {std::min(part.since, window.span.from), std::max(part.until, window.span.to)};
  }
  std::vector<RangePair> pairs;
  for (auto part = parts.begin(); part != parts.end() && std::next(part) != parts.end(); ++part)
    pairs.push_back({std::next(part)->second, part->second});
  return pairs;
}

Json judged_pairs_json(query::History& history, const query::Overview& overview,
                       std::span<const RangePair> pairs, std::span<const query::TreeFrame> frames) {
  const auto length = [](const query::Range& range) {
    return static_cast<double>(range.until - range.since);
  };
  const double work_rate =
      static_cast<double>(overview.work) / std::max(1.0, length({overview.from, overview.to}));
  double work_left = kWorkForPairs;
  Json all = Json::array();
  for (auto pair = pairs.begin(); pair != pairs.end() && all.size() < kMostJudgedPairs; ++pair) {
    const double work = work_rate * (length(pair->base) + length(pair->now));
    if (work > work_left || std::find(pairs.begin(), pair, *pair) != pair) continue;
    work_left -= work;
    try {
      query::History base(part_of(history.selection(), pair->base), overview.to);
      query::History now(part_of(history.selection(), pair->now), overview.to);
      Json tables = verdicts_json(base, now, frames);
      all.push_back(Object()
                        .time("base_from", pair->base.since)
                        .time("base_to", pair->base.until)
                        .time("from", pair->now.since)
                        .time("to", pair->now.until)
                        .set("tables", std::move(tables))
                        .take());
    } catch (const Error&) {
      continue;  // The sides have nothing in common, and the page shows them without verdicts.
    }
  }
  return all;
}

}  // namespace pmc::present
