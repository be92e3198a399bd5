// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace pmc::events {
namespace {

using enum MetricForm;

// Scripts read these names: add to them, never change one.
constexpr auto kMetrics = std::to_array<Metric>({
    {"cpi", "cycles per instruction", ratio, "cycles", "instructions"},
    {"issue-width", "operations issued per cycle", ratio, "issued-ops", "cycles"},
    {"clock-ratio", "cycles per reference cycle", ratio, "cycles", "ref-cycles"},
    {"load-share", "share of loads", share, "loads", "instructions"},
    {"store-share", "share of stores", share, "stores", "instructions"},
    {"branch-share", "share of branches", share, "branches", "instructions"},
    {"fp-share", "share of floating-point work", share, "fp-ops", "instructions"},
    {"int-share", "share of integer work", share, "int-ops", "instructions"},
    {"dcache-hit-rate", "data cache hit rate", hit_rate, "dcache-miss", "dcache-access"},
    {"icache-hit-rate", "instruction cache hit rate", hit_rate, "icache-miss", "icache-access"},
    {"llc-hit-rate", "last cache hit rate", hit_rate, "llc-miss", "llc-access"},
    {"branch-hit-rate", "branch prediction hit rate", hit_rate, "branch-misses", "branches"},
    {"dcache-mpki", "data cache misses per 1000 instructions", per_thousand, "dcache-miss", "instructions"},
    {"icache-mpki", "code cache misses per 1000 instructions", per_thousand, "icache-miss", "instructions"},
    {"llc-mpki", "last cache misses per 1000 instructions", per_thousand, "llc-miss", "instructions"},
    {"dtlb-mpki", "data TLB misses per 1000 instructions", per_thousand, "dtlb-miss", "instructions"},
    {"itlb-mpki", "code TLB misses per 1000 instructions", per_thousand, "itlb-miss", "instructions"},
    {"branch-mpki", "branch misses per 1000 instructions", per_thousand, "branch-misses", "instructions"},
    {"frontend-stall-share", "cycles stalled in the front end", share, "frontend-stall", "cycles"},
    {"backend-stall-share", "cycles stalled in the back end", share, "backend-stall", "cycles"},
    {"barrier-stall-share", "cycles stalled by barriers", share, "barrier-stall", "cycles"},
});

struct ModeName {
  std::string_view suffix;
  std::string_view label;
};
constexpr auto kModeNames = std::to_array<ModeName>({{"", ""}, {":u", " (user)"}, {":k", " (kernel)"}});

const Rate* find_rate(std::span<const Rate> rates, std::string_view name, std::string_view suffix) {
  const auto found = std::find_if(rates.begin(), rates.end(), [&](const Rate& rate) {
    std::string_view event = rate.event;
    if (!event.starts_with(name)) return false;
    event.remove_prefix(name.size());
    // A precise event has the same rate.
    if (event.starts_with(':') && event.ends_with('p')) event.remove_suffix(event.size() == 2 ? 2 : 1);
    return event == suffix;
  });
  return found == rates.end() ? nullptr : &*found;
}

std::string why_omitted(const Rate& numerator, const Rate& denominator) {
  for (const Rate* rate : {&denominator, &numerator}) {
    if (rate->samples && *rate->samples < kFewestMetricSamples) {
      return fmt::format("too few samples of {}: {}, where {} are needed", rate->event, *rate->samples,
                         kFewestMetricSamples);
    }
  }
  return denominator.per_second > 0 ? "" : fmt::format("no {} counted", denominator.event);
}

double metric_value(MetricForm form, double quotient) {
  // Prefetches, or the noise of sampling, can make more misses than accesses.
  if (form == hit_rate) return std::max(0.0, 1 - quotient);
  return form == per_thousand ? 1000 * quotient : quotient;
}

}  // namespace

std::span<const Metric> metric_table() {
  return kMetrics;
}

Metrics derive_metrics(std::span<const Rate> rates) {
  Metrics result;
  for (const ModeName& mode : kModeNames) {
    for (const Metric& metric : kMetrics) {
      const Rate* numerator = find_rate(rates, metric.numerator, mode.suffix);
      const Rate* denominator = find_rate(rates, metric.denominator, mode.suffix);
      if (numerator == nullptr || denominator == nullptr) continue;
      std::string name = std::string(metric.name).append(mode.suffix);
      std::string label = std::string(metric.label).append(mode.label);
      if (std::string reason = why_omitted(*numerator, *denominator); !reason.empty()) {
        result.omitted.push_back({std::move(name), std::move(label), std::move(reason)});
      } else {
        const double value = metric_value(metric.form, numerator->per_second / denominator->per_second);
        result.values.push_back({&metric, std::move(name), std::move(label), value});
      }
    }
  }
  return result;
}

std::string format_metric(const MetricValue& value) {
  const bool percentage = value.metric->form == share || value.metric->form == hit_rate;
  return percentage ? fmt::format("{:.1f}%", 100 * value.value) : fmt::format("{:.2f}", value.value);
}

}  // namespace pmc::events
