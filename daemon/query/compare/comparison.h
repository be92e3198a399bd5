// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to a diff's question: how each row's cost changed, and whether that is more than noise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/calls/call_report.h"
#include "query/explain/verdict.h"
#include "query/history.h"
#include "query/keys.h"
#include "query/profile.h"

namespace pmc::query {

struct Matching;

/// What is compared: events a second, or events in one run.
enum class Per : std::uint8_t { second, run };

inline const char* per_name(Per per) {
  return per == Per::run ? "run" : "second";
}

struct Change {
  Amount base_amount;
  Amount amount;
  double base_per_second = 0;
  double per_second = 0;

  // From here on, figures are per second or per run, as the comparison is.
  double base_value = 0;
  double value = 0;
  double base_error = 0;  ///< The standard error of sampling.
  double error = 0;
  double base_unsampled = 0;  ///< The part of the value that is in [unsampled].
  double unsampled = 0;
  double base_highest_run = 0;  ///< These two are 0 per second.
  double lowest_run = 0;

  bool beyond_sampling = false;  ///< Sampling error does not explain it.
  bool significant = false;      ///< Nor does the variation between windows or runs.
  bool negligible = false;       ///< It is surely less than kNegligibleFactor.

  [[nodiscard]] bool undecided() const { return !significant && !negligible; }
  [[nodiscard]] double effect() const { return value - base_value; }
  /// 1 for doubled work; nothing for new work.
  [[nodiscard]] std::optional<double> relative() const {
    if (base_value > 0) return value / base_value - 1;
    return value > 0 ? std::nullopt : std::optional(0.0);
  }
  /// Whether it is significant, and a rise of more than `percent`.
  [[nodiscard]] bool rose_above(double percent) const {
    return significant && value > base_value * (1 + percent / 100);
  }
};

struct RowChange : Change {
  std::uint32_t number = 0;   ///< The same in every event.
  std::vector<Label> labels;  ///< By key.
  Change inclusive;           ///< With what it called, if the comparison is `inclusive`.
};

struct MetricChange {
  MetricValue base;
  MetricValue now;
  bool significant = false;
};

struct RowMetrics {
  std::vector<Label> labels;  ///< None for the whole.
  std::vector<MetricChange> changes;
};

/// One of the two things whose product is a row's cycles.
struct Factor {
  Estimate change;    ///< 1 for doubled. Its interval is by sampling error.
  int direction = 0;  ///< 1 or -1 if it has surely risen or fallen, by more than a little.
};

/// Of a row whose cycles, speed or verdict changed.
struct Cause {
  std::vector<Label> labels;
  Bound base_bound = Bound::unknown;
  Bound bound = Bound::unknown;
  std::optional<Factor> instructions;  ///< Nothing, as for the next, if they have too few samples.
  std::optional<Factor> cpi;

  [[nodiscard]] bool verdict_changed() const {
    return base_bound != bound && base_bound != Bound::unknown && bound != Bound::unknown;
  }
};

struct EventComparison {
  std::string name;
  Unit unit = Unit::count;
  Keys keys;  ///< The comparison's; but in text, waits may have their own.
  Change whole;
  std::vector<RowChange> rows;   ///< All of them, the largest change first; or stalls first, as `now` says.
  std::size_t small_rows = 0;    ///< But for so many of a large tree, which are neither tested nor shown.
  std::size_t rows_in_tree = 0;  ///< Of a tree, so many come first, depth first.
  /// How many times as long both sides would have to be sampled to decide the whole and the largest row that
  /// is undecided. It is 0 if none is, or if no length would do.
  std::size_t times_to_decide = 0;
};

struct Comparison {
  Overview base;
  Overview now;
  Keys keys;
  Per per = Per::second;
  std::vector<EventComparison> events;  ///< Those that both sides counted.
  bool inclusive = false;               ///< Both sides have stacks, and rows have totals.
  bool by_totals = false;               ///< Those rank the rows.
  std::optional<CallView> tree;         ///< With it, the keys are those of CallLabel.
  RowMetrics metrics;
  std::vector<RowMetrics> row_metrics;  ///< Of the rows that have any, in the order of the first event's.
  std::vector<Cause> causes;            ///< In the order of the rows of cycles.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  ///< With those of both sides.
  std::string doubt;                  ///< Why no verdict can rest on it, with the remedy; or empty.

  /// The figures that a row is ranked by.
  [[nodiscard]] const Change& ranked(const RowChange& row) const { return by_totals ? row.inclusive : row; }
};

/// Null if all rows are decided.
const RowChange* largest_undecided(const Comparison& comparison, const EventComparison& event);

/// Without `per`, whole recordings of commands are compared per run, and all else per second.
/// `matched`, if given, gets the names that code has in the rows.
/// The breakdown's limit drops no row. Throws Error, as when the sides have no event in common.
Comparison compare(History& base, History& now, const Breakdown& breakdown, std::optional<Per> per = {},
                   const std::optional<CallQuery>& tree = {}, Matching* matched = nullptr);

}  // namespace pmc::query
