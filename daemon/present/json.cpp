// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/json.h"

#include <map>

#include "present/format.h"
#include "present/json_parts.h"
#include "present/outcome_figures.h"
#include "present/text/numbers.h"

namespace pmc::present {
namespace {

constexpr std::array kPopulationNames{"samples", "branches", "loads"};

Object& add_part(Object& object, const query::Figures& part, const query::EventOverview& event) {
  const query::Share share = query::share_of(part.amount, event.amount);
  return object.set("samples", part.amount.samples)
      .set("total", part.amount.total)
      .set("per_second", query::per_second(part.amount, part.active_seconds))
      .set("share", share.value)
      .set("share_low", share.low)
      .set("share_high", share.high);
}

Json row_json(const query::Profile& profile, const query::Row& row, std::size_t event) {
  Object object = labelled(profile.keys, row.labels);
  if (!row.process.empty()) object.text("process", row.process);
  add_part(object, row.figures[event], profile.overview.events[event]);
  if (profile.inclusive) {
    const query::Figures& figures = row.figures[event];
    object.set("inclusive_samples", figures.inclusive.samples)
        .set("inclusive_total", figures.inclusive.total)
        .set("inclusive_per_second", query::per_second(figures.inclusive, figures.active_seconds))
        .set("inclusive_share",
             query::share_of(figures.inclusive, profile.overview.events[event].amount).value);
  }
  for (const auto& [name, value] : outcome_figures(profile, row, event))
    object.set(name, value ? Json(*value) : Json());
  if ((query::fields_of(profile.keys) & (query::kTimeField | query::kRunField)) != 0) {
    object.set("active_seconds", row.figures[event].active_seconds);
  }
  return object.take();
}

Json unnamed_json(const query::EventOverview& event) {
  return array_of(event.unnamed, [&](const query::Unnamed& part) {
    return add_part(Object().text("module", part.module).text("reason", part.reason),
                    {part.amount, event.active_seconds}, event)
        .take();
  });
}

Json nameless_json(const query::EventOverview& event) {
  Json parts = Json::array();
  const auto add = [&](const char* lacks, const Amount& amount, const std::string& reason) {
    Object part;
    part.set("lacks", lacks).text("reason", reason);
    if (amount.samples > 0) parts.push_back(add_part(part, {amount, event.active_seconds}, event).take());
  };
  add("process", event.unknown_process, query::kUnknownProcessReason);
  std::map<std::pair<bool, std::string>, Amount> by_reason;
  for (const query::Unnamed& part : event.unnamed) by_reason[{part.known, part.reason}] += part.amount;
  for (const auto& [cause, amount] : by_reason)
    add(cause.first ? "function" : "module", amount, cause.second);
  Object object;
  return add_part(object, {event.nameless, event.active_seconds}, event)
      .set("parts", std::move(parts))
      .take();
}

Json stacks_json(const query::EventOverview& event) {
  if (event.with_stack.samples == 0) return nullptr;
  return Object()
      .set("samples", event.with_stack.samples)
      .set("truncated", event.truncated.samples)
      .set("whole_share", event.whole_share())
      .take();
}

Json event_json(const query::Profile& profile, std::size_t index) {
  const query::Overview& overview = profile.overview;
  const query::EventOverview& event = overview.events[index];
  const EventKind& kind = event.kinds.back();
  const auto part_if = [&](bool seen, const Amount& amount) {
    Object object;
    return seen ? add_part(object, {amount, event.active_seconds}, event).take() : Json();
  };
  return Object()
      .text("name", event.name)
      .text("meaning", kind.meaning)
      .set("unit", unit_name(event.unit))
      .set("period", kind.period == 0 ? Json() : Json(kind.period))
      .set("frequency", kind.period == 0 ? Json(kind.frequency) : Json())
      .set("precise", kind.precise)
      .set("samples", event.amount.samples)
      .counters<EventCounters>(event)
      .set("total", event.amount.total)
      .set("active_seconds", event.active_seconds)
      .set("per_second", query::per_second(event.amount, event.active_seconds))
      .set("unfiltered_samples", event.unfiltered.samples)
      .set("unfiltered_total", event.unfiltered.total)
      .set("idle_samples_left_out", event.idle.samples)
      .set("unsampled_total", event.unsampled.total)
      .set("interrupts_off", part_if(overview.sees_interrupts(), event.interrupts_off))
      .set("preemption_off", part_if(overview.sees_preemption(), event.preemption_off))
      .set("unnamed", unnamed_json(event))
      .set("nameless", nameless_json(event))
      .set("stacks", stacks_json(event))
      .set("rows_left_out", profile.rankings[index].rows_left_out)
      .set("rows", array_of(profile.rankings[index].rows,
                            [&](std::size_t row) { return row_json(profile, profile.rows[row], index); }))
      .take();
}

struct MetricLists {
  Json values = Json::array();
  Json omitted = Json::array();

  void add(const query::Keys& keys, const std::vector<query::Label>& labels, const Metrics& metrics) {
    for (const MetricValue& value : metrics.values) {
      values.push_back(labelled(keys, labels)
                           .text("name", value.name)
                           .set("value", value.value)
                           .set("low", value.low)
                           .set("high", value.high)
                           .take());
    }
    for (const OmittedMetric& metric : metrics.omitted) {
      omitted.push_back(
          labelled(keys, labels).text("name", metric.name).text("reason", metric.reason).take());
    }
  }
};

Json cpu_json(const query::HostCpuTime& entry) {
  return Object()
      .text("host", entry.host)
      .set("cpu", entry.time.cpu)
      .seconds("kernel_seconds", entry.time.kernel)
      .seconds("user_seconds", entry.time.user)
      .seconds("idle_seconds", entry.time.idle)
      .take();
}

Json marker_json(const Marker& marker) {
  return Object()
      .time("time", marker.time)
      .text("name", marker.name)
      .set("value", label_json(marker.value))
      .set("pid", marker.pid)
      .set("uid", marker.uid)
      .set("trusted", marker.trusted)
      .take();
}

Object profile_object(const query::Profile& profile) {
  const query::Overview& overview = profile.overview;
  Json events = Json::array();
  for (std::size_t event = 0; event < overview.events.size(); ++event)
    events.push_back(event_json(profile, event));
  MetricLists of_rows;
  for (const query::Row& row : profile.rows) of_rows.add(profile.keys, row.labels, row.metrics);
  MetricLists overall;
  overall.add({}, {}, profile.metrics);

  Object object;
  add_range(object.set("schema", kSchema), overview);
  if (!overview.runs.empty()) {
    const Run& last = overview.runs.back().stored.run;
    object.text("source", last.source).text("backend", last.backend);
  }
  if (profile.step != 0) object.seconds("step_seconds", profile.step);
  object.set("by", key_names(profile.keys))
      .set("population", kPopulationNames.at(static_cast<std::size_t>(overview.population)))
      .text("filter", overview.filter)
      .set("missing", array_of(overview.missing(),
                               [](const MissingEvent& event) {
                                 return Object().text("name", event.name).text("reason", event.reason).take();
                               }))
      .set("notes", texts_json(overview.notes))
      .set("warnings", texts_json(overview.warnings))
      .set("events", std::move(events))
      .set("metrics", std::move(of_rows.values))
      .set("omitted_metrics", std::move(of_rows.omitted))
      .set("overall_metrics", std::move(overall.values))
      .set("omitted_overall_metrics", std::move(overall.omitted))
      .set("cpus", array_of(overview.cpu_times, cpu_json))
      .set("markers", array_of(overview.markers, marker_json))
      .set("more_markers", overview.more_markers)
      .counters(overview.counters);
  return object;
}

}  // namespace

Json text_or_null(const std::string& bytes) {
  return bytes.empty() ? Json() : Json(valid_utf8(bytes));
}

std::string json_report(const query::Profile& profile, const query::Profile* recent) {
  Object object = profile_object(profile);
  if (recent != nullptr) object.set("recent", profile_object(*recent).take());
  return printed(object);
}

}  // namespace pmc::present
