// SPDX-License-Identifier: GPL-2.0-or-later
// A whole question to the history, as RequestParser reads it from flags or from a URL.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/calls/call_report.h"
#include "query/changes/changes.h"
#include "query/compare/comparison.h"
#include "query/explain/explanation.h"
#include "query/profile.h"
#include "query/selection.h"

namespace pmc::query {

struct Request {
  Selection selection;
  Breakdown breakdown;
  StackShape shape;  ///< For an export of stacks.

  std::optional<CallQuery> tree;  ///< Nothing for a table.

  // For a report.
  std::vector<std::string> zoom;  ///< Patterns of the filter that must each match a module.
  std::size_t markers = 1000;     ///< The most that it lists.

  // For a comparison.
  std::optional<Selection> base;
  std::optional<Per> per;
  std::optional<double> fail_above;  ///< In percent.

  /// Sets Filter::for_people on both sides. Without it, all events have the same keys.
  void set_for_people(bool for_people);
};

/// A report's table or tree, with its markers. `now` is what times count from. Throws Error.
Profile make_report(const Request& request, WallTime now);

/// The comparison of a request that has a base. Throws Error.
Comparison make_diff(const Request& request, WallTime now);

/// Throws Error.
Explanation make_explanation(const Request& request, WallTime now);

/// Throws Error.
Changes make_changes(const Request& request, WallTime now);

}  // namespace pmc::query
