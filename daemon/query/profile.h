// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to a report's question: rows, ranked for each event, with rates, shares and metrics.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/model/metrics.h"
#include "query/history.h"
#include "query/keys.h"
#include "query/overview.h"
#include "query/row_amount.h"
#include "query/statistics.h"

namespace pmc::query {

/// Whether rows of code also count the samples of what they called, where there are stacks.
enum class Totals : std::uint8_t {
  none,
  beside,  ///< But not for modules over a long range, whose reports would lose their speed.
  ranked,  ///< Rows are ranked by them.
};

/// How to make rows.
struct Breakdown {
  std::vector<std::string> by{"module"};
  std::uint64_t bucket = 16;  ///< For "address".
  Nanos step = 0;             ///< For "time"; 0 to suit the range.
  std::size_t limit = 0;      ///< Rows for each event, and in a timeline for each step; 0 for all.
  Totals totals = Totals::none;
  bool loads = false;  ///< Rows are of loads, ranked by latency. Some keys imply it.
  std::vector<std::string>
      waits_by;             ///< In place of `by` for the event that holds waits, unless it is empty.
  bool to_explain = false;  ///< The auxiliary events stay, and rows have that in place of metrics.
};

/// One row's figures for one event.
struct Figures {
  Amount amount;
  /// The event's, or its part in the row's step, run or host. 0 if it was not counting there.
  double active_seconds = 0;
  Amount inclusive;  ///< The samples that have the row anywhere in their stack, each once.
};

struct Row {
  std::vector<Label> labels;     ///< By key.
  std::vector<Figures> figures;  ///< By event.
  WallTime step = 0;
  std::string process;  ///< In rows by pid and not by process: the name that it mostly had.
  Metrics metrics;
  std::vector<Outcomes> outcomes;     ///< By event, unless the rows are of samples.
  std::vector<RowAmount> to_explain;  ///< By event, if the breakdown asks for it.

  /// Whether it has no samples of its own, but what it called has.
  [[nodiscard]] bool only_calls() const;
};

struct Profile {
  Overview overview;
  Keys keys;
  Nanos step = 0;         ///< 0 unless it is a timeline.
  std::vector<Row> rows;  ///< Those that any event shows, in the order that the events come to them.

  struct Ranking {
    std::vector<std::size_t> rows;  ///< The largest first; in a timeline, step by step.
    std::size_t rows_left_out = 0;
    Amount left_out;
  };
  std::vector<Ranking> rankings;  ///< By event.
  Metrics metrics;                ///< Of everything that passed the filter.
  bool inclusive = false;  ///< Whether Figures::inclusive is worth showing. Rows may then be pure callers.
  /// Only for text: the rows of the event that holds waits, if they have keys of their own. It has none here
  /// then.
  std::shared_ptr<const Profile> waits;

  [[nodiscard]] bool is_apart(std::size_t event) const;
};

/// Whether rows by these keys get totals, for which a scan must read the stacks.
bool wants_callers(History& history, const Keys& keys, Totals totals);

/// Throws Error. The history forgets the functions that it has shown so far.
Profile make_profile(History& history, const Breakdown& breakdown);

/// A copy of a profile that is no timeline and has no `waits`, with at most `limit` rows for each event.
Profile with_limit(Profile profile, std::size_t limit);

}  // namespace pmc::query
