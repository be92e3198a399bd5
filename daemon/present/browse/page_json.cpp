// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/browse/page_json.h"

#include <fmt/format.h>

#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

constexpr std::size_t kFactsWidth = 120;
constexpr std::size_t kMostTitledScopes = 3;
constexpr std::size_t kMostListedRuns = 1000;

std::string title_of(const std::vector<query::RunPeriod>& runs, const std::string& filter) {
  if (runs.empty()) return "No samples";
  const Run& last = runs.back().run->stored.run;
  std::vector<std::string_view> scopes;
  bool several_hosts = false;
  bool commands = false;
  for (const query::RunPeriod& period : runs) {
    const Run& run = period.run->stored.run;
    const std::string_view command = runs.size() > 1 ? query::command_of(run) : "";
    const std::string_view scope = command.empty() ? run.scope : command;
    if (scopes.size() <= kMostTitledScopes && std::ranges::count(scopes, scope) == 0) scopes.push_back(scope);
    several_hosts = several_hosts || run.host != last.host;
    commands = commands || !command.empty();
  }
  if (scopes.size() > kMostTitledScopes) scopes.back() = "others";
  return fmt::format("{}{} on {}{}",
                     commands || scopes.size() > 1 ? fmt::format("{} runs of ", runs.size()) : "",
                     fmt::join(scopes, ", "), several_hosts ? "several hosts" : last.host,
                     filter.empty() ? "" : ", " + filter);
}

/// An entry for the start, and one for each change of the clocks after it.
Json zones_json(WallTime from, WallTime to) {
  Json zones = Json::array();
  const auto add = [&](WallTime time) {
    zones.push_back(Object()
                        .time("from", time)
                        .seconds("offset_seconds", text::zone_offset(time))
                        .text("name", text::format_local(time, "%Z"))
                        .take());
  };
  add(from = round_down(from, kMinute));
  for (WallTime day = from; day < to; day += kDay) {
    const Nanos offset = text::zone_offset(day);
    if (offset == text::zone_offset(day + kDay)) continue;
    WallTime minute = day;
    while (text::zone_offset(minute) == offset) minute += kMinute;
    add(minute);
  }
  return zones;
}

Json run_period_json(const query::RunPeriod& period) {
  return Object()
      .set("run", period.run->stored.id)
      .time("from", period.from)
      .time("to", period.to)
      .text("scope", period.run->stored.run.scope)
      .text("host", period.run->stored.run.host)
      .take();
}

Json idle_threads_json(const query::EventOverview& event) {
  if (!query::has_events(event.idle_threads)) return nullptr;
  return Object()
      .set("name", query::kIdleThreadsName)
      .set("samples", event.idle_threads.samples)
      .set("per_second", query::per_second(event.idle_threads, event.active_seconds))
      .set("meaning", kIdleThreadsMeaning)
      .take();
}

Json event_sum_json(const query::EventOverview& event) {
  const auto total = static_cast<double>(event.amount.total);
  return Object()
      .text("name", event.name)
      .set("unit", unit_name(event.unit))
      .set("waits", query::holds_waits(event.name))
      .set("samples", event.amount.samples)
      .set("total", event.amount.total)
      .set("active_seconds", event.active_seconds)
      .set("effective_samples", event.amount.squares > 0 ? total * total / event.amount.squares : 0)
      .set("idle_threads", idle_threads_json(event))
      .take();
}

Json page_marker_json(const Marker& marker) {
  return Object()
      .time("time", marker.time)
      .text("name", marker.name)
      .set("value", label_json(marker.value))
      .set("trusted", marker.trusted)
      .take();
}

const char* frame_class(const query::TreeFrame& frame) {
  if (frame.kind == query::TreeFrame::Kind::owner)
    return frame.module == query::kWaitKey && query::names_stall(frame.function) ? "stall" : "owner";
  if (frame.origin == nullptr) return "remark";
  const ModuleTraits& traits = traits_of(frame.origin->kind);
  return traits.in_file && frame.origin->name.find(".so") != std::string::npos ? "library" : traits.category;
}

}  // namespace

Object& add_history(Object& object, const std::vector<query::RunPeriod>& runs, const std::string& filter) {
  const WallTime from = runs.empty() ? 0 : runs.front().from;
  const WallTime to = runs.empty() ? 0 : std::ranges::max(runs, {}, &query::RunPeriod::to).to;
  return object.text("title", title_of(runs, filter))
      .time("from", from)
      .time("to", to)
      .set("zones", zones_json(from, to))
      .set("runs", array_of(std::span(runs).last(std::min(runs.size(), kMostListedRuns)), run_period_json));
}

Object& add_head(Object& object, const query::Overview& overview) {
  return add_range(object.set("schema", kSchema), overview)
      .set("notes", texts_json(overview.notes))
      .set("warnings", texts_json(overview.warnings));
}

std::string facts_text(const query::Overview& overview) {
  std::string facts = report_head(overview, kFactsWidth) + sampling_facts(overview, kFactsWidth);
  for (const query::EventOverview& event : overview.events) {
    facts += "\n" + event_head(event, query::Population::samples, kFactsWidth) +
             event_facts(event, query::Population::samples, kFactsWidth);
  }
  return facts;
}

Object& add_events(Object& object, const query::Overview& overview) {
  return object.set("events", array_of(overview.events, event_sum_json))
      .set("markers", array_of(overview.markers, page_marker_json))
      .set("more_markers", overview.more_markers)
      .text("facts", facts_text(overview));
}

Json frame_json(const query::TreeFrame& frame) {
  return Json::array({text::printable(frame.label()), text::printable(frame.module), frame_class(frame)});
}

Object& add_figures(Object& object, const Amount& part, const Amount& whole, double seconds) {
  const query::Share share = query::share_of(part, whole);
  return object.set("samples", part.samples)
      .set("per_second", query::per_second(part, seconds))
      .set("share", share.value)
      .set("share_low", share.low)
      .set("share_high", share.high);
}

Json verdict_json(const query::Change& change) {
  return Object()
      .set("base", change.base_value)
      .set("value", change.value)
      .set("verdict", change.significant  ? "changed"
                      : change.negligible ? "same"
                                          : "cannot tell")
      .take();
}

Json compared_row_json(const query::Comparison& comparison, const query::EventComparison& event,
                       const query::RowChange& row) {
  Object object;
  add_figures(object.set("labels", array_of(row.labels, label_json)), row.amount, event.whole.amount, 0)
      .set("per_second", row.per_second)
      .set("change", verdict_json(row));
  if (comparison.inclusive)
    object.set("inclusive_share", query::share_of(row.inclusive.amount, event.whole.amount).value);
  return object.take();
}

Json comparison_head_json(const query::Comparison& comparison, const query::EventComparison& event) {
  Object base;
  return Object()
      .set("per", query::per_name(comparison.per))
      .set("base", add_range(base, comparison.base).take())
      .set("whole", verdict_json(event.whole))
      .set("notes", texts_json(comparison.notes))
      .set("warnings", texts_json(comparison.warnings))
      .take();
}

const query::EventComparison& compared_event(const query::Comparison& comparison, const std::string& name) {
  const auto event = std::ranges::find(comparison.events, name, &query::EventComparison::name);
  if (event == comparison.events.end())
    throw Error("only one side counted " + name, "choose " + comparison.events.front().name);
  return *event;
}

std::string compact(Object& object) {
  return text::printable_json(object.take().dump()) + "\n";
}

}  // namespace pmc::present
