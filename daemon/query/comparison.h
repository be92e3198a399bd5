// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to a diff's question: how each row's rate changed, and whether that is more than noise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/history.h"
#include "query/keys.h"
#include "query/profile.h"

namespace pmc::query {

struct Change {
  std::vector<Label> labels;  ///< By key; none for a whole event.
  Amount base_amount;
  Amount amount;
  double base_per_second = 0;
  double per_second = 0;
  bool significant = false;

  /// 1 for doubled work; nothing if the base had none.
  [[nodiscard]] std::optional<double> relative() const;
  /// Whether it is significant, and a rise of more than `percent`.
  [[nodiscard]] bool rose_above(double percent) const;
};

struct EventComparison {
  std::string name;
  Unit unit = Unit::count;
  Change whole;
  std::vector<Change> rows;  ///< All of them, the largest change in rate first.
};

struct Comparison {
  Overview base;
  Overview now;
  Keys keys;
  std::vector<EventComparison> events;  ///< Those that both sides counted.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  ///< With those of both sides.
};

/// Ignores the breakdown's limit. Throws Error, as when the sides have no event in common.
Comparison compare(History& base, History& now, const Breakdown& breakdown);

}  // namespace pmc::query
