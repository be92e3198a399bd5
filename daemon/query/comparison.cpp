// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "query/grouping.h"
#include "query/matching.h"
#include "query/statistics.h"

namespace pmc::query {
namespace {

/// A row with fewer samples on both sides together can never be significant, so it is not tested,
/// and does not make the test of the others stricter.
constexpr std::uint64_t kFewestTestedSamples = 10;

/// One row's figures for one event on one side.
struct Cell {
  Amount amount;
  Series series;
  double open_total = 0;  ///< In the window that was last seen.
  double open_seconds = 0;
  std::size_t open_window = 0;

  void add(const Amount& more, std::size_t window, double seconds) {
    if (window != open_window) close_window();
    amount += more;
    open_total += static_cast<double>(more.total);
    open_seconds = seconds;
    open_window = window;
  }

  void close_window() {
    series.total_squares += open_total * open_total;
    series.total_by_seconds += open_total * open_seconds;
    open_total = 0;
  }
};

class Side : public Visitor {
 public:
  explicit Side(Grouping& grouping) : grouping_(grouping) {}

  void begin(const Slice& slice) override {
    ++window_;
    grouping_.begin(*slice.run, 0);
    for (EventCells& event : events_) event.seconds = 0;
    for (std::size_t index = 0; index < slice.active.size(); ++index) {
      if (slice.active[index] <= 0) continue;
      EventCells& event = cells_of(index);
      event.seconds = static_cast<double>(slice.active[index]) / kSecond;
      ++event.exposure.windows;
      event.exposure.seconds += event.seconds;
      event.exposure.seconds_squares += event.seconds * event.seconds;
    }
  }

  void hit(const Hit& hit) override {
    const std::size_t row = grouping_.row_of(hit);
    EventCells& event = cells_of(hit.event);
    if (row >= event.rows.size()) event.rows.resize(row + 1);
    event.rows[row].add(hit.amount, window_, event.seconds);
    event.whole.add(hit.amount, window_, event.seconds);
  }

  /// Without a row, the whole event.
  Observed observed(std::size_t index, std::optional<std::size_t> row, double active_seconds) {
    const EventCells& event = cells_of(index);
    Cell cell = row ? Cell() : event.whole;
    if (row && *row < event.rows.size()) cell = event.rows[*row];
    cell.close_window();
    return {cell.amount, cell.series, event.exposure, per_second(cell.amount, active_seconds)};
  }

 private:
  struct EventCells {
    std::vector<Cell> rows;
    Cell whole;
    Exposure exposure;
    double seconds = 0;  ///< In the window at hand.
  };

  EventCells& cells_of(std::size_t event) {
    if (event >= events_.size()) events_.resize(event + 1);
    return events_[event];
  }

  Grouping& grouping_;
  std::vector<EventCells> events_;
  std::size_t window_ = 0;
};

/// Gives code the labels that it has on both sides.
Grouping::Relabel relabel_for(const Keys& keys, const Matching& matching) {
  return [&keys, &matching](const Hit& hit, std::vector<Label>& labels) {
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (keys[key]->name == "module") labels[key] = matching.module_name(*hit.module);
      if (keys[key]->name == "function") labels[key] = matching.function_name(*hit.code);
    }
  };
}

Keys keys_to_compare(const Breakdown& breakdown) {
  Keys keys = keys_named(breakdown.by);
  for (const char* name : {"time", "run"}) {
    if (has_key(keys, name)) {
      throw UsageError(fmt::format("diff cannot match rows by {}", name),
                       "leave it out of --by, or use report");
    }
  }
  return keys;
}

/// Tests every change, and then marks those that stand out among so many.
class Judge {
 public:
  Change weigh(const Observed& base, const Observed& now) {
    const bool tested = base.amount.samples + now.amount.samples >= kFewestTestedSamples;
    tested_.push_back(tested);
    if (tested) chances_.push_back(chance_of_difference(base, now));
    few_windows_ = few_windows_ || std::max(base.exposure.windows, now.exposure.windows) < kFewestWindows;
    return {{}, base.amount, now.amount, base.per_second, now.per_second};
  }

  /// The changes must be in the order that they were weighed in: each event's whole, then its rows.
  void mark(std::vector<EventComparison>& events) const {
    const std::vector<bool> marks = significant_among(chances_);
    auto tested = tested_.begin();
    auto verdict = marks.begin();
    for (EventComparison& event : events) {
      event.whole.significant = *tested++ && *verdict++;
      for (Change& row : event.rows) row.significant = *tested++ && *verdict++;
    }
  }

  [[nodiscard]] bool had_few_windows() const { return few_windows_; }

 private:
  std::vector<bool> tested_;
  std::vector<double> chances_;
  bool few_windows_ = false;
};

void rank_by_effect(std::vector<Change>& rows) {
  std::ranges::sort(rows, [](const Change& a, const Change& b) {
    const double first = std::abs(a.per_second - a.base_per_second);
    const double second = std::abs(b.per_second - b.base_per_second);
    return std::tie(second, a.labels) < std::tie(first, b.labels);
  });
}

std::optional<std::size_t> counted_event(const Overview& side, const std::string& name) {
  const auto event = std::ranges::find(side.events, name, &EventOverview::name);
  if (event == side.events.end() || event->active_seconds <= 0) return std::nullopt;
  return event - side.events.begin();
}

void compare_events(Comparison& result, Side& base, Side& now,
                    const std::vector<std::vector<Label>>& labels) {
  Judge judge;
  for (const EventOverview& event : result.now.events) {
    const auto before = counted_event(result.base, event.name);
    const auto after = counted_event(result.now, event.name);
    if (!before || !after) continue;
    const auto observe = [&](std::optional<std::size_t> row) {
      return std::pair(base.observed(*before, row, result.base.events[*before].active_seconds),
                       now.observed(*after, row, event.active_seconds));
    };
    const auto whole = observe(std::nullopt);
    EventComparison& compared = result.events.emplace_back(
        EventComparison{event.name, event.unit, judge.weigh(whole.first, whole.second)});
    for (std::size_t row = 0; row < labels.size(); ++row) {
      const auto [first, second] = observe(row);
      if (first.amount.samples + second.amount.samples == 0) continue;
      compared.rows.emplace_back(judge.weigh(first, second)).labels = labels[row];
    }
  }
  judge.mark(result.events);
  for (EventComparison& event : result.events) rank_by_effect(event.rows);
  if (judge.had_few_windows()) {
    result.warnings.push_back(fmt::format(
        "neither side has {} windows, so only sampling error is allowed for, and not how the work varies; "
        "sample for longer, or with a shorter --window",
        kFewestWindows));
  }
}

void gather_remarks(Comparison& result, const Overview& side, const Overview& other, const char* name) {
  if (side.windows == 0) {
    throw Error(fmt::format("{}: {}", name, side.warnings.empty() ? "no samples" : side.warnings.back()));
  }
  for (const std::string& warning : side.warnings) result.warnings.push_back(name + (": " + warning));
  for (const std::string& note : side.notes) {
    if (std::ranges::find(result.notes, note) == result.notes.end()) result.notes.push_back(note);
  }
  for (const EventOverview& event : side.events) {
    if (!counted_event(other, event.name)) {
      result.warnings.push_back(fmt::format("only {} counted {}, so it is left out", name, event.name));
    } else if (event.all_lost() * 100 > event.unfiltered.samples) {
      result.warnings.push_back(fmt::format("{} lost {} samples of {}, so its rates may read low", name,
                                            event.all_lost(), event.name));
    }
  }
}

}  // namespace

std::optional<double> Change::relative() const {
  if (base_per_second <= 0) return std::nullopt;
  return per_second / base_per_second - 1;
}

bool Change::rose_above(double percent) const {
  return significant && per_second > base_per_second * (1 + percent / 100);
}

Comparison compare(History& base, History& now, const Breakdown& breakdown) {
  Comparison result;
  result.keys = keys_to_compare(breakdown);
  const Matching matching = has_key(result.keys, "module") ? match_modules(base, now) : Matching();
  Grouping grouping(result.keys, breakdown.bucket);
  grouping.set_relabel(relabel_for(result.keys, matching));
  Side before(grouping);
  Side after(grouping);
  const unsigned traits = traits_of(result.keys);
  const Needs needs{grain_for(traits), true, false, population_for(traits)};
  result.base = base.scan(needs, before);
  result.now = now.scan(needs, after);
  gather_remarks(result, result.base, result.now, "the base");
  gather_remarks(result, result.now, result.base, "the new side");
  compare_events(result, before, after, grouping.take_labels());
  if (result.events.empty()) {
    throw Error("the two sides have no event in common", "sample both with the same --events");
  }
  for (const auto& [gone, come] : matching.renamed) {
    result.notes.push_back(fmt::format("The base's {} is taken to be {}.", gone, come));
  }
  return result;
}

}  // namespace pmc::query
