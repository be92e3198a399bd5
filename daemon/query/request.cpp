// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/request.h"

#include <algorithm>

#include "base/model/error.h"
#include "query/explain/explain.h"

namespace pmc::query {

void Request::set_for_people(bool for_people) {
  selection.filter.for_people = for_people;
  if (base) base->filter.for_people = for_people;
  if (!for_people) breakdown.waits_by.clear();
}

Profile make_report(const Request& request, WallTime now) {
  History history(request.selection, now);
  Profile profile =
      request.tree ? make_call_report(history, *request.tree) : make_profile(history, request.breakdown);
  for (const std::string& module : request.zoom) {
    const auto warning = profile.overview.unmatched.find("module '" + module + "'");
    if (warning != profile.overview.unmatched.end()) throw Error(warning->second);
  }
  const bool by_instruction = (fields_of(keys_of(request.selection.filter)) & kOffsetField) != 0;
  if (by_instruction && std::ranges::count(profile.overview.warnings, kSkidWarning) == 0)
    warn_of_skid(profile.overview);
  history.add_markers(profile.overview, request.markers);
  return profile;
}

Comparison make_diff(const Request& request, WallTime now) {
  History before(request.base.value(), now);
  History after(request.selection, now);
  return compare(before, after, request.breakdown, request.per, request.tree);
}

Explanation make_explanation(const Request& request, WallTime now) {
  return explain(request.selection, request.breakdown, request.shape.reads_files,
                 [now](const Selection& selection, const Breakdown& breakdown) {
                   History history(selection, now);
                   return make_profile(history, breakdown);
                 });
}

Changes make_changes(const Request& request, WallTime now) {
  History history(request.selection, now);
  return find_changes(history, request.selection, request.breakdown);
}

}  // namespace pmc::query
