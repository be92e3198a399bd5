// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to a diff's question: how each row's cost changed, and whether that is more than noise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/history.h"
#include "query/keys.h"
#include "query/profile.h"

namespace pmc::query {

/// What is compared: events a second, or events in one run.
enum class Per : std::uint8_t { second, run };

inline const char* per_name(Per per) {
  return per == Per::run ? "run" : "second";
}

struct Change {
  std::vector<Label> labels;  ///< By key; none for a whole event.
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

  /// 1 for doubled work; nothing if the base had none.
  [[nodiscard]] std::optional<double> relative() const {
    return base_value > 0 ? std::optional(value / base_value - 1) : std::nullopt;
  }
  /// Whether it is significant, and a rise of more than `percent`.
  [[nodiscard]] bool rose_above(double percent) const {
    return significant && value > base_value * (1 + percent / 100);
  }
};

struct EventComparison {
  std::string name;
  Unit unit = Unit::count;
  Change whole;
  std::vector<Change> rows;  ///< All of them, the largest change first.
};

struct Comparison {
  Overview base;
  Overview now;
  Keys keys;
  Per per = Per::second;
  std::vector<EventComparison> events;  ///< Those that both sides counted.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  ///< With those of both sides.
  std::string doubt;                  ///< Why no verdict can rest on it, with the remedy; or empty.
};

/// Without `per`, whole recordings of commands are compared per run, and all else per second.
/// Ignores the breakdown's limit. Throws Error, as when the sides have no event in common.
Comparison compare(History& base, History& now, const Breakdown& breakdown, std::optional<Per> per = {});

/// The event's rows that rose by more than `percent` and matter, the largest first, and then its whole
/// if that rose so.
std::vector<const Change*> regressions(const EventComparison& event, Per per, double percent);

}  // namespace pmc::query
