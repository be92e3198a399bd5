// SPDX-License-Identifier: GPL-2.0-or-later
// Call trees: all of a range's, or the callers or callees of one function.
#pragma once

#include <string>

#include "query/calls/shape.h"
#include "query/profile.h"

namespace pmc::query {

enum class CallView : std::uint8_t { tree, callers, callees };

struct CallQuery {
  CallView view = CallView::tree;
  std::string function;  ///< Whose callers or callees; a pattern, as for --function.
  StackShape shape;
  std::size_t depth = SIZE_MAX;  ///< Levels below the first, or below the function.
  double least_share = 0;        ///< Of the event for a whole tree, else of the function's total.
  std::size_t limit = 0;         ///< The heaviest rows to keep for each event; 0 for all.
  bool stalls_first = false;     ///< Among frames of the key `wait`.

  /// The same query, for a history that puts stalls first or does not.
  [[nodiscard]] CallQuery with_stalls_first(bool first) const {
    CallQuery query = *this;
    query.stalls_first = first;
    query.shape.waits_on_top = first && view == CallView::tree;
    return query;
  }
};

/// The indices of a call report's labels.
enum CallLabel : std::uint8_t {
  kNodeLabel,
  kParentLabel,  ///< Nothing at depth 0.
  kDepthLabel,
  kModuleLabel,
  kFunctionLabel,
  kRecursionLabel,  ///< The most times in a row that it called itself there.
};

/// A profile whose rankings list a tree depth first, the heavier branches first. A row's inclusive
/// figures are of the samples that took that path. Its own are those of them that were taken in the
/// row's function or, among callers, in the function whose callers they are. Throws Error.
Profile make_call_report(History& history, const CallQuery& query);

}  // namespace pmc::query
