// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "present/format.h"
#include "present/json_parts.h"
#include "present/text/numbers.h"

namespace pmc::present {
namespace {

Json coincidence_json(const query::Coincidence& coincidence) {
  constexpr std::array kKinds{"marker", "new_build", "new_process", "ended_process", "new_run"};
  return Object()
      .set("kind", kKinds.at(static_cast<std::size_t>(coincidence.kind)))
      .text("name", coincidence.name)
      .set("detail", coincidence.detail.empty() ? Json() : Json(valid_utf8(coincidence.detail)))
      .time("time", coincidence.time)
      .take();
}

Json rate_change_json(const query::Keys& keys, const query::RateChange& change) {
  return labelled(keys, change.labels)
      .text("event", change.event)
      .set("unit", unit_name(change.unit))
      .time("at", change.at)
      .set("before", change.before)
      .set("after", change.after)
      .set("change", change.before > 0 ? Json(change.after / change.before - 1) : Json())
      .time("since", change.since)
      .time("until", change.until)
      .set("coincides", array_of(change.coincidences, coincidence_json))
      .text("diff", change.diff_command)
      .take();
}

}  // namespace

std::string json_changes(const query::Changes& changes, const OutputStyle& /*style*/) {
  Object object;
  add_range(object.set("schema", kSchema), changes.overview)
      .set("stored_windows", changes.stored_windows)
      .set("windows_read", changes.windows_read)
      .set("by", key_names(changes.keys))
      .text("filter", changes.overview.filter)
      .set("notes", texts_json(changes.overview.notes))
      .set("warnings", texts_json(changes.overview.warnings))
      .set("changes",
           array_of(changes.changes,
                    [&](const query::RateChange& change) { return rate_change_json(changes.keys, change); }))
      .set("changes_left_out", changes.left_out)
      .set("recurring", array_of(changes.recurring, [&](const std::vector<query::Label>& labels) {
             return labelled(changes.keys, labels).take();
           }));
  return printed(object);
}

}  // namespace pmc::present
