// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <algorithm>

#include "base/text/escape.h"
#include "base/text/quantity.h"
#include "events/names.h"
#include "pmcctl/stat/result.h"
#include "present/text/layout.h"
#include "present/text/numbers.h"

namespace pmc::counting {
namespace {

std::string rate_text(const Event& event, double per_second) {
  if (event.of_waits) return fmt::format("{:.2f} threads", per_second / kSecond);
  if (event.unit == Unit::nanoseconds) return fmt::format("{:.2f} CPUs", per_second / kSecond);
  return present::format_amount(per_second, event.unit) + "/s";
}

std::size_t name_width(const events::Plan& plan) {
  std::size_t width = 19;
  for (const Event& event : plan.events) width = std::max(width, event.name.size());
  return width;
}

std::string event_line(const Result& result, std::size_t index) {
  const Event& event = result.plan->events[index];
  const Reading& reading = result.stretch.readings.events[index];
  const std::string name = fmt::format("{:<{}}", text::printable(event.name), name_width(*result.plan));
  const auto total = reading.total();
  if (!total) return fmt::format("{:>20}  {} {}\n", "not counted", name, reading.why_no_total());
  const std::string figure = event.unit == Unit::nanoseconds
                                 ? fmt::format("{:.2f} ms", static_cast<double>(*total) / kMillisecond)
                                 : present::with_commas(*total);
  const std::string mark =
      reading.scaled() ? fmt::format("  scaled from {:.1f}%", 100 * counted_share(reading)) : "";
  return fmt::format("{:>20}  {}{:>11}{}\n", figure, name, rate_text(event, result.per_second(*total)), mark);
}

std::string metric_line(const MetricValue& metric) {
  return fmt::format("{:>20}  {}{}\n", format_metric(metric), metric.label, metric.scaled ? ", scaled" : "");
}

/// What each event counts on this CPU, where its name does not say it all.
std::string meanings_text(const events::Plan& plan) {
  std::string lines;
  for (const Event& event : plan.events) {
    const events::PortableEvent* portable = events::find_portable(event.name.substr(0, event.name.find(':')));
    if (portable != nullptr && portable->description == event.meaning) continue;
    lines += present::paragraph(fmt::format("  {:<{}} ", event.name, name_width(plan)), event.meaning,
                                present::kUsualWidth);
  }
  return lines.empty() ? "" : "\nOn this CPU:\n" + lines;
}

}  // namespace

std::string stat_text(const Result& result) {
  const Stretch& stretch = result.stretch;
  const std::string regions =
      stretch.regions == 0 ? "" : " in " + present::counted(stretch.regions, "region");
  std::string lines = fmt::format("Counted {} for {}{}:\n\n", text::printable(result.scope),
                                  text::format_duration(stretch.readings.duration), regions);
  for (std::size_t i = 0; i < result.plan->events.size(); ++i) lines += event_line(result, i);
  if (!result.metrics.values.empty() || !result.metrics.omitted.empty()) lines += '\n';
  for (const MetricValue& metric : result.metrics.values) lines += metric_line(metric);
  for (const OmittedMetric& metric : result.metrics.omitted) {
    lines += fmt::format("{:>20}  {}: {}\n", "-", metric.label, metric.reason);
  }
  if (std::ranges::any_of(stretch.readings.events, &Reading::scaled)) {
    lines +=
        "\nA scaled figure is an estimate: its event had a counter for only that share of\n"
        "the time. Name fewer events for exact counts.\n";
  }
  return lines + meanings_text(*result.plan);
}

std::string interval_text(const Result& result, bool first) {
  const std::string time = fmt::format("{:>9.3f}", static_cast<double>(result.stretch.end) / kSecond);
  std::string lines = first ? fmt::format("{:>9}{:>20}  {:<{}}{:>11}\n", "seconds", "count", "event",
                                          name_width(*result.plan), "rate")
                            : "\n";
  for (std::size_t i = 0; i < result.plan->events.size(); ++i) lines += time + event_line(result, i);
  for (const MetricValue& metric : result.metrics.values) lines += time + metric_line(metric);
  return lines;
}

std::string stat_csv(const Result& result, bool first) {
  std::string lines = first ? "time,seconds,kind,name,unit,value,per_second,scaled,counted_share\n" : "";
  const std::string times =
      fmt::format("{:.6f},{:.6f}", static_cast<double>(result.stretch.end) / kSecond, result.seconds());
  for (std::size_t i = 0; i < result.plan->events.size(); ++i) {
    const Event& event = result.plan->events[i];
    const Reading& reading = result.stretch.readings.events[i];
    const auto total = reading.total();
    lines += fmt::format("{},event,{},{},{},{},{:.4f}\n", times, text::csv_field(event.name),
                         present::unit_name(event.unit),
                         total ? fmt::format("{},{:.3f}", *total, result.per_second(*total)) : ",",
                         reading.scaled(), counted_share(reading));
  }
  for (const MetricValue& metric : result.metrics.values) {
    lines += fmt::format("{},metric,{},,{:.6g},,{},\n", times, metric.name, metric.value, metric.scaled);
  }
  return lines;
}

}  // namespace pmc::counting
