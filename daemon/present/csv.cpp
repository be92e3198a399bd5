// SPDX-License-Identifier: GPL-2.0-or-later
// Profiles and comparisons as one table each, with a line for every event and row.
#include <fmt/core.h>

#include <algorithm>

#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "present/format.h"
#include "present/outcome_figures.h"

namespace pmc::present {
namespace {

std::string key_fields(const query::Keys& keys) {
  std::string fields = "event";
  for (const query::Key* key : keys) fields.append(",").append(key->name);
  return fields;
}

std::string label_fields(const std::string& event, const std::vector<query::Label>& labels) {
  std::string fields = text::csv_field(event);
  for (const query::Label& label : labels) {
    fields += "," + (label == query::Label() ? "" : text::csv_field(query::label_text(label)));
  }
  return fields;
}

std::string metric_fields(const Metrics& all, const Metrics& of_row) {
  std::string fields;
  for (const MetricValue& metric : all.values) {
    const auto value = std::ranges::find(of_row.values, metric.name, &MetricValue::name);
    fields += value == of_row.values.end() ? "," : fmt::format(",{}", value->value);
  }
  return fields;
}

}  // namespace

std::string csv_report(const query::Profile& profile, const OutputStyle& /*style*/) {
  std::string out =
      key_fields(profile.keys) + ",samples,total,active_seconds,per_second,share,share_low,share_high";
  for (const MetricValue& metric : profile.metrics.values) out += "," + text::csv_field(metric.name);
  if (profile.inclusive) out += ",inclusive_samples,inclusive_total,inclusive_per_second,inclusive_share";
  for (const OutcomeFigure& figure : outcome_figures(profile, {}, 0)) out.append(",").append(figure.name);
  out += '\n';
  for (std::size_t index = 0; index < profile.rankings.size(); ++index) {
    const query::EventOverview& event = profile.overview.events[index];
    for (const std::size_t ranked : profile.rankings[index].rows) {
      const query::Row& row = profile.rows[ranked];
      const auto& [amount, seconds, inclusive] = row.figures[index];
      const query::Share share = query::share_of(amount, event.amount);
      out += fmt::format("{},{},{},{},{},{},{},{}{}", label_fields(event.name, row.labels), amount.samples,
                         amount.total, seconds, query::per_second(amount, seconds), share.value, share.low,
                         share.high, metric_fields(profile.metrics, row.metrics));
      if (profile.inclusive) {
        out += fmt::format(",{},{},{},{}", inclusive.samples, inclusive.total,
                           query::per_second(inclusive, seconds),
                           query::share_of(inclusive, event.amount).value);
      }
      for (const auto& [name, value] : outcome_figures(profile, row, index))
        out += value ? fmt::format(",{}", *value) : ",";
      out += '\n';
    }
  }
  return out;
}

std::string csv_diff(const query::Comparison& comparison, const OutputStyle& style) {
  const bool per_run = comparison.per == query::Per::run;
  const auto fields_of = [](const query::Change& change) {
    const std::optional<double> relative = change.relative();
    return fmt::format(",{},{},{},{},{},{}", change.base_amount.samples, change.amount.samples,
                       change.base_per_second, change.per_second,
                       relative ? fmt::format("{}", *relative) : "", change.significant);
  };
  const auto titles = [](const char* kind) {
    return fmt::format(
        ",base_{0}samples,{0}samples,base_{0}per_second,{0}per_second,{0}change,{0}significant", kind);
  };
  std::string out = key_fields(comparison.keys) + titles("") +
                    (comparison.by_totals ? titles("inclusive_") : "") +
                    (per_run ? ",base_per_run,per_run\n" : "\n");
  for (const query::EventComparison& event : comparison.events) {
    for (const query::RowChange& row : style.shown_rows(comparison, event)) {
      if (!comparison.by_totals && !query::has_events(row.base_amount) && !query::has_events(row.amount))
        continue;
      out += label_fields(event.name, row.labels) + fields_of(row) +
             (comparison.by_totals ? fields_of(row.inclusive) : "");
      out += per_run ? fmt::format(",{},{}\n", row.base_value, row.value) : "\n";
    }
  }
  return out;
}

std::string csv_changes(const query::Changes& changes, const OutputStyle& /*style*/) {
  std::string out = key_fields(changes.keys) + ",at,before,after,since,until,diff\n";
  for (const query::RateChange& change : changes.changes) {
    out += fmt::format("{},{},{},{},{},{},{}\n", label_fields(change.event, change.labels),
                       text::iso_time(change.at), change.before, change.after, text::iso_time(change.since),
                       text::iso_time(change.until), text::csv_field(change.diff_command));
  }
  return out;
}

}  // namespace pmc::present
