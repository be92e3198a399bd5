// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/format.h"
#include "present/json_parts.h"
#include "present/text/numbers.h"

namespace pmc::present {
namespace {

/// `kind` goes into each key: it is empty, or "inclusive_".
Object& add_change(Object& object, const query::Change& change, query::Per per,
                   const std::string& kind = "") {
  const std::optional<double> relative = change.relative();
  const auto both = [&](const char* key, auto before, auto after) {
    object.set("base_" + kind + key, before).set(kind + key, after);
  };
  if (per == query::Per::run) both("per_run", change.base_value, change.value);
  both("per_second", change.base_per_second, change.per_second);
  object.set(kind + "change", relative ? Json(*relative) : Json())
      .set(kind + "significant", change.significant)
      .set(kind + "verdict", change.significant  ? "changed"
                             : change.negligible ? "same"
                                                 : "cannot tell");
  both("samples", change.base_amount.samples, change.amount.samples);
  both("total", change.base_amount.total, change.amount.total);
  return object;
}

Json compared_event_json(const query::Comparison& comparison, const query::EventComparison& event,
                         const OutputStyle& style) {
  const auto shown = style.shown_rows(comparison, event);
  return add_change(Object().text("name", event.name).set("unit", unit_name(event.unit)), event.whole,
                    comparison.per)
      .set("times_to_decide", event.times_to_decide == 0 ? Json() : Json(event.times_to_decide))
      .set("rows_left_out", event.rows.size() - shown.size() + event.small_rows)
      .set("rows", array_of(shown,
                            [&](const query::RowChange& change) {
                              Object row = labelled(comparison.keys, change.labels);
                              add_change(row, change, comparison.per);
                              if (comparison.inclusive)
                                add_change(row, change.inclusive, comparison.per, "inclusive_");
                              return row.take();
                            }))
      .take();
}

Json metric_changes_json(const query::Keys& keys, std::span<const query::RowMetrics> rows) {
  Json list = Json::array();
  for (const auto& [labels, changes] : rows) {
    for (const auto& [base, now, significant] : changes) {
      list.push_back(labelled(keys, labels)
                         .text("name", now.name)
                         .set("base_value", base.value)
                         .set("base_low", base.low)
                         .set("base_high", base.high)
                         .set("value", now.value)
                         .set("low", now.low)
                         .set("high", now.high)
                         .set("change", base.value > 0 ? Json(now.value / base.value - 1) : Json())
                         .set("significant", significant)
                         .take());
    }
  }
  return list;
}

Json cause_json(const query::Keys& keys, const query::Cause& cause) {
  Object object = labelled(keys, cause.labels);
  object.set("base_bound", query::name_of(cause.base_bound))
      .set("bound", query::name_of(cause.bound))
      .set("bound_changed", cause.verdict_changed());
  const auto add = [&](const std::string& key, const std::optional<query::Factor>& factor, const char* risen,
                       const char* fallen) {
    const int direction = factor ? factor->direction : 0;
    object.set(key, direction == 0 ? Json() : Json(direction > 0 ? risen : fallen))
        .set(key + "_change", factor ? estimate_json(factor->change) : Json());
  };
  add("instructions", cause.instructions, "more", "fewer");
  add("cpi", cause.cpi, "slower", "faster");
  return object.take();
}

}  // namespace

std::string json_diff(const query::Comparison& comparison, const OutputStyle& style) {
  Object base;
  Object object;
  const auto rows_with_metrics =
      std::span(comparison.row_metrics).first(style.shown(comparison.row_metrics.size()));
  add_range(object.set("schema", kSchema), comparison.now)
      .set("base", add_range(base, comparison.base).take())
      .set("per", query::per_name(comparison.per))
      .set("by", key_names(comparison.keys))
      .text("filter", comparison.now.filter)
      .set("notes", texts_json(comparison.notes))
      .set("warnings", texts_json(comparison.warnings))
      .set("events", array_of(comparison.events,
                              [&](const query::EventComparison& event) {
                                return compared_event_json(comparison, event, style);
                              }))
      .set("metrics", metric_changes_json(comparison.keys, rows_with_metrics))
      .set("overall_metrics", metric_changes_json({}, {&comparison.metrics, 1}))
      .set("causes", array_of(std::span(comparison.causes).first(style.shown(comparison.causes.size())),
                              [&](const query::Cause& cause) { return cause_json(comparison.keys, cause); }));
  return printed(object);
}

}  // namespace pmc::present
