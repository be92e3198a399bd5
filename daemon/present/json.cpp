// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/json.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "present/format.h"
#include "present/outcome_figures.h"
#include "present/text/numbers.h"

namespace pmc::present {
namespace {

using Json = nlohmann::ordered_json;
using text::valid_utf8;

constexpr int kSchema = 1;
constexpr std::array kPopulationNames{"samples", "branches", "loads"};

/// One builder in place of the library's initialiser lists, which take long to compile.
class Object {
 public:
  Object& set(std::string_view key, Json value) {
    json_[std::string(key)] = std::move(value);
    return *this;
  }
  Object& text(std::string_view key, std::string_view bytes) { return set(key, valid_utf8(bytes)); }
  Object& seconds(std::string_view key, Nanos time) { return set(key, static_cast<double>(time) / kSecond); }
  Object& time(std::string_view key, WallTime time) { return set(key, text::iso_time(time)); }
  template <typename Counters>
  Object& counters(const Counters& counters) {
    add_to_json(json_, counters);
    return *this;
  }
  Json take() { return std::move(json_); }

 private:
  Json json_ = Json::object();
};

template <typename Items, typename Make>
Json array_of(const Items& items, const Make& make) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(make(item));
  return array;
}

Json texts_json(const std::vector<std::string>& lines) {
  return array_of(lines, [](const std::string& line) { return Json(valid_utf8(line)); });
}

Json label_json(const query::Label& label) {
  if (const auto* name = std::get_if<std::string>(&label)) return valid_utf8(*name);
  if (const auto* number = std::get_if<std::int64_t>(&label)) return *number;
  return nullptr;
}

Object labelled(const query::Keys& keys, const std::vector<query::Label>& labels) {
  Object object;
  for (std::size_t key = 0; key < labels.size(); ++key) object.set(keys[key]->name, label_json(labels[key]));
  return object;
}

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
      values.push_back(labelled(keys, labels).text("name", value.name).set("value", value.value).take());
    }
    for (const OmittedMetric& metric : metrics.omitted) {
      omitted.push_back(
          labelled(keys, labels).text("name", metric.name).text("reason", metric.reason).take());
    }
  }
};

Json run_json(const query::SelectedRun& source) {
  const Run& run = source.stored.run;
  return Object()
      .set("run", source.stored.id)
      .set("store", source.store)
      .time("started", run.started)
      .set("ended", source.stored.ended ? Json(text::iso_time(*source.stored.ended)) : Json())
      .set("interrupted", source.interrupted)
      .text("host", run.host)
      .text("kernel", run.kernel)
      .text("cpu", run.cpu)
      .text("source", run.source)
      .text("backend", run.backend)
      .text("reason", run.reason)
      .text("scope", run.scope)
      .set("notes", texts_json(run.notes))
      .take();
}

Json cpu_json(const query::HostCpuTime& entry) {
  return Object()
      .text("host", entry.host)
      .set("cpu", entry.time.cpu)
      .seconds("kernel_seconds", entry.time.kernel)
      .seconds("user_seconds", entry.time.user)
      .seconds("idle_seconds", entry.time.idle)
      .take();
}

Json gap_json(const query::HostGap& entry) {
  return Object()
      .text("host", entry.host)
      .time("from", entry.gap.from)
      .time("to", entry.gap.from + entry.gap.duration)
      .seconds("seconds", entry.gap.duration)
      .text("reason", entry.gap.reason)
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

Object& add_range(Object& object, const query::Overview& overview) {
  return object.time("from", overview.from)
      .time("to", overview.to)
      .set("sampled_seconds", overview.sampled_seconds)
      .set("windows", overview.windows)
      .set("rolled_up", overview.coarsest != RollupLevel::window)
      .set("gaps", array_of(overview.gaps, gap_json))
      .set("runs", array_of(overview.runs, run_json));
}

Json key_names(const query::Keys& keys) {
  return array_of(keys, [](const query::Key* key) { return Json(key->name); });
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

Object& add_change(Object& object, const query::Change& change, query::Per per) {
  const std::optional<double> relative = change.relative();
  if (per == query::Per::run) object.set("base_per_run", change.base_value).set("per_run", change.value);
  return object.set("base_per_second", change.base_per_second)
      .set("per_second", change.per_second)
      .set("change", relative ? Json(*relative) : Json())
      .set("significant", change.significant)
      .set("base_samples", change.base_amount.samples)
      .set("samples", change.amount.samples)
      .set("base_total", change.base_amount.total)
      .set("total", change.amount.total);
}

Json compared_event_json(const query::Comparison& comparison, const query::EventComparison& event,
                         const OutputStyle& style) {
  const auto shown = std::span(event.rows).first(style.shown(event.rows.size()));
  return add_change(Object().text("name", event.name).set("unit", unit_name(event.unit)), event.whole,
                    comparison.per)
      .set("rows_left_out", event.rows.size() - shown.size())
      .set("rows", array_of(shown,
                            [&](const query::Change& change) {
                              Object row = labelled(comparison.keys, change.labels);
                              return add_change(row, change, comparison.per).take();
                            }))
      .take();
}

}  // namespace

Json text_or_null(const std::string& bytes) {
  return bytes.empty() ? Json() : Json(valid_utf8(bytes));
}

std::string json_report(const query::Profile& profile, const query::Profile* recent) {
  Object object = profile_object(profile);
  if (recent != nullptr) object.set("recent", profile_object(*recent).take());
  return text::printable_json(object.take().dump(1)) + "\n";
}

std::string json_diff(const query::Comparison& comparison, const OutputStyle& style) {
  Object base;
  Object object;
  add_range(object.set("schema", kSchema), comparison.now)
      .set("base", add_range(base, comparison.base).take())
      .set("per", query::per_name(comparison.per))
      .set("by", key_names(comparison.keys))
      .text("filter", comparison.now.filter)
      .set("notes", texts_json(comparison.notes))
      .set("warnings", texts_json(comparison.warnings))
      .set("events", array_of(comparison.events, [&](const query::EventComparison& event) {
             return compared_event_json(comparison, event, style);
           }));
  return text::printable_json(object.take().dump(1)) + "\n";
}

}  // namespace pmc::present
