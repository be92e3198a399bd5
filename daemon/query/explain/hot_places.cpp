// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/explain/hot_places.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "query/namesakes.h"

namespace pmc::query {
namespace {

constexpr std::size_t kMostPlaces = 3;
constexpr double kLeastPlaceShare = 0.05;
/// Reading lines takes a file's debug data, so only so many of the hottest rows get them.
constexpr std::size_t kMostRowsWithPlaces = 100;

const Label& label_by(const Profile& profile, const Row& row, std::string_view key) {
  return row.labels.at(std::ranges::find(profile.keys, key, &Key::name) - profile.keys.begin());
}

/// Empty where a roll-up has dropped it.
std::string place_of(const Profile& profile, const Row& row) {
  const auto text_of = [&](std::string_view key) {
    const auto* text =
        has_key(profile.keys, key) ? std::get_if<std::string>(&label_by(profile, row, key)) : nullptr;
    return text != nullptr ? *text : "";
  };
  const std::string line = text_of("line");
  return line.empty() || line.ends_with(":?") ? text_of("address") : line;
}

class PlaceFinder {
 public:
  PlaceFinder(const Keys& keys, const std::vector<ExplainedRow*>& rows) : keys_(keys) {
    for (ExplainedRow* row : rows) rows_[row->labels] = row;
  }

  /// The profile of those rows alone, by instruction. A filter of the user's own is narrow enough.
  [[nodiscard]] Profile scan(Selection selection, Breakdown breakdown, bool reads_lines,
                             const ProfileSource& profile_of) const {
    for (const Key* key : keys_) breakdown.by.emplace_back(key->name);
    breakdown.by.emplace_back("address");
    if (reads_lines) breakdown.by.emplace_back("line");
    breakdown.bucket = 1;
    if (!selection.filter.patterns.contains("function")) {
      const auto function = std::ranges::find(keys_, "function", &Key::name) - keys_.begin();
      for (const auto& [labels, row] : rows_)
        selection.filter.patterns["function"].push_back(without_tag(label_text(labels.at(function))));
    }
    return profile_of(selection, breakdown);
  }

  /// Null if it is part of none.
  [[nodiscard]] ExplainedRow* explained(const Profile& profile, const Row& row) const {
    std::vector<Label> labels;
    for (const Key* key : keys_) labels.push_back(label_by(profile, row, key->name));
    const auto found = rows_.find(labels);
    return found == rows_.end() ? nullptr : found->second;
  }

 private:
  const Keys& keys_;
  std::map<std::vector<Label>, ExplainedRow*> rows_;
};

template <typename Place>
void keep_largest(std::vector<Place>& places) {
  std::erase_if(places,
                [](const Place& each) { return each.place.empty() || each.share.value < kLeastPlaceShare; });
  std::ranges::stable_sort(places, std::greater(), [](const Place& each) { return each.share.value; });
  if (places.size() > kMostPlaces) places.resize(kMostPlaces);
}

void add_lines(const PlaceFinder& finder, const Profile& profile, const std::string& cycles) {
  const auto event = std::ranges::find(profile.overview.events, cycles, &EventOverview::name);
  if (event == profile.overview.events.end()) return;
  std::map<ExplainedRow*, std::map<std::string, Amount>> sums;
  for (const Row& row : profile.rows) {
    if (ExplainedRow* explained = finder.explained(profile, row))
      sums[explained][place_of(profile, row)] += row.figures[event - profile.overview.events.begin()].amount;
  }
  for (const auto& [row, places] : sums) {
    Amount all;
    for (const auto& [place, amount] : places) all += amount;
    for (const auto& [place, amount] : places)
      row->lines.push_back({place, amount.samples, share_of(amount, all)});
    keep_largest(row->lines);
  }
}

struct LoadSum {
  Amount amount;
  Outcomes outcomes;

  /// Its latency as an amount, whose timed loads are taken to weigh the same.
  [[nodiscard]] Amount waited() const {
    if (outcomes.timed == 0) return {};
    return {outcomes.timed, static_cast<std::uint64_t>(std::llround(outcomes.waited)),
            outcomes.waited * outcomes.waited / static_cast<double>(outcomes.timed)};
  }
};

/// Events weigh their loads in different units, so only the one that has most of them counts.
void add_loads(const PlaceFinder& finder, const Profile& profile) {
  const std::vector<EventOverview>& events = profile.overview.events;
  if (events.empty()) return;
  const auto event =
      std::ranges::max_element(events, {}, [](const EventOverview& each) { return each.amount.samples; }) -
      events.begin();
  std::map<ExplainedRow*, std::map<std::pair<std::string, std::string>, LoadSum>> sums;
  for (const Row& row : profile.rows) {
    ExplainedRow* explained = finder.explained(profile, row);
    if (explained == nullptr || row.figures[event].amount.samples == 0) continue;
    LoadSum& sum = sums[explained][{place_of(profile, row), label_text(label_by(profile, row, "level"))}];
    sum.amount += row.figures[event].amount;
    sum.outcomes += row.outcomes[event];
  }
  for (const auto& [row, places] : sums) {
    Amount loads;
    Amount waited;
    for (const auto& [place, sum] : places) {
      loads += sum.amount;
      waited += sum.waited();
    }
    for (const auto& [place, sum] : places) {
      row->loads.push_back({place.first, place.second, sum.amount.samples,
                            waited.total > 0 ? share_of(sum.waited(), waited) : share_of(sum.amount, loads),
                            sum.outcomes.mean_latency()});
    }
    keep_largest(row->loads);
  }
}

}  // namespace

void add_hot_places(Explanation& explanation, const Selection& selection, bool reads_lines,
                    const ProfileSource& profile_of) {
  if (!has_key(explanation.keys, "function") || explanation.rows.empty()) return;
  std::vector<ExplainedRow*> rows;
  for (ExplainedRow& row : explanation.rows) {
    if (rows.size() < kMostRowsWithPlaces) rows.push_back(&row);
  }
  const PlaceFinder hot(explanation.keys, rows);
  Selection of_cycles = selection;
  of_cycles.filter.events = {explanation.cycles};
  add_lines(hot, hot.scan(of_cycles, {.by = {}}, reads_lines, profile_of), explanation.cycles);

  std::erase_if(rows, [](const ExplainedRow* row) {
    return std::ranges::count(row->verdict.candidates, Bound::memory) == 0;
  });
  const bool has_loads = std::ranges::any_of(
      explanation.overview.runs, [](const SelectedRun& run) { return run.stored.run.sees_loads; });
  if (rows.empty() || !has_loads) return;
  const PlaceFinder waiting(explanation.keys, rows);
  add_loads(waiting, waiting.scan(selection, {.by = {"level"}, .loads = true}, reads_lines, profile_of));
}

}  // namespace pmc::query
