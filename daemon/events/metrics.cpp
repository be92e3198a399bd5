// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "events/topdown/event_names.h"
#include "events/topdown/split.h"

namespace pmc::events {
namespace {

constexpr bool kPercentage = true;
constexpr bool kGroupedFirst = true;

Expression hit_rate(std::string_view misses, std::string_view accesses) {
  // Prefetches, or the noise of sampling, can make more misses than accesses.
  return max(0, 1 - rate(misses) / rate(accesses));
}

Expression per_thousand_instructions(std::string_view event) {
  return 1000 * (rate(event) / rate("instructions"));
}

/// The events are sampled independently, and the logarithm of a rate is nearly normal. So the interval's ends
/// lie where all rates have moved together by 1.96 standard errors, each by its part in the metric's
/// variance.
template <typename RateOf>
void add_interval(const Expression& expression, const RateOf& rate_of, MetricValue& metric) {
  const std::vector<std::string_view>& events = expression.events();
  const auto moved = [&](const std::vector<double>& parts, double sign) {
    const Expression* divisor = nullptr;
    const auto rate = [&](std::string_view event) {
      const double part = parts[std::ranges::find(events, event) - events.begin()];
      return rate_of(event)->per_second * std::exp(sign * part * kNormal95 * rate_of(event)->error());
    };
    return expression.evaluate(rate, divisor).value_or(metric.value);
  };
  std::vector<double> parts;
  double length = 0;
  for (std::size_t event = 0; event < events.size(); ++event) {
    std::vector<double> alone(events.size());
    alone[event] = 2;  // Far enough to leave a bound that the metric rests on, such as a hit rate of 0.
    length = std::hypot(length, parts.emplace_back(moved(alone, 1) - moved(alone, -1)));
  }
  for (double& part : parts) part = length > 0 ? part / length : 0;
  metric.low = std::min(metric.value, moved(parts, -1));
  metric.high = std::max(metric.value, moved(parts, 1));
}

void derive_metric(const Metric& metric, const ModeName& mode, std::span<const Rate> rates, Metrics& result) {
  const auto rate_of = [&](std::string_view event) { return find_rate(rates, event, mode.suffix); };
  if (!std::ranges::all_of(metric.expression.events(), rate_of)) return;
  MetricValue derived{std::string(metric.name).append(mode.suffix),
                      std::string(metric.label).append(mode.label), 0, metric.percentage};
  std::string reason;
  for (const std::string_view event : metric.expression.events()) {
    const Rate& measured = *rate_of(event);
    derived.scaled |= measured.scaled;
    if (measured.samples && *measured.samples < kFewestMetricSamples) {
      reason = fmt::format("too few samples of {}: {}, where {} are needed", measured.event,
                           *measured.samples, kFewestMetricSamples);
    }
  }
  const Expression* divisor = nullptr;
  const auto value =
      metric.expression.evaluate([&](std::string_view event) { return rate_of(event)->per_second; }, divisor);
  if (reason.empty() && value) {
    derived.value = *value;
    add_interval(metric.expression, rate_of, derived);
    result.values.push_back(std::move(derived));
    return;
  }
  if (reason.empty()) {
    reason = divisor->events().size() == 1
                 ? fmt::format("no {} counted", rate_of(divisor->events()[0])->event)
                 : fmt::format("its divisor, from {}, is zero", fmt::join(divisor->events(), " and "));
  }
  result.omitted.push_back({std::move(derived.name), std::move(derived.label), std::move(reason)});
}

}  // namespace

std::vector<Rate> over_all_turns(std::span<const Rate> rates) {
  std::vector<Rate> aligned;
  for (const Rate& rate : rates) {
    if (topdown::is_auxiliary(rate.event)) continue;
    Rate& own = aligned.emplace_back(rate);
    const topdown::NameAndMode parts = topdown::without_mode(rate.event);
    const Rate* cycles = find_rate(rates, "cycles", parts.mode);
    if (cycles == nullptr || rate.samples == 0 || rate.unclocked) continue;
    double in_turns = 0;
    double variance = 0;
    for (const Rate& clock : rates) {
      if (!topdown::times(clock.event, rate.event)) continue;
      in_turns += clock.per_second * clock.seconds / rate.seconds;
      variance += std::pow(clock.deviation * clock.seconds / rate.seconds, 2);
    }
    if (in_turns <= 0) continue;
    own.per_second *= cycles->per_second / in_turns;
    own.deviation = own.per_second * std::hypot(rate.error(), std::sqrt(variance) / in_turns);
  }
  return aligned;
}

std::span<const Metric> metric_table() {
  // Scripts read these names: add to them, never change one.
  static const std::vector<Metric> table{
      {"cpi", "cycles per instruction", rate("cycles") / rate("instructions"), false, kGroupedFirst},
      {"issue-width", "operations issued per cycle", rate("issued-ops") / rate("cycles")},
      {"clock-ratio", "cycles per reference cycle", rate("cycles") / rate("ref-cycles")},
      {"load-share", "share of loads", rate("loads") / rate("instructions"), kPercentage},
      {"store-share", "share of stores", rate("stores") / rate("instructions"), kPercentage},
      {"branch-share", "share of branches", rate("branches") / rate("instructions"), kPercentage},
      {"fp-share", "share of floating-point work", rate("fp-ops") / rate("instructions"), kPercentage},
      {"int-share", "share of integer work", rate("int-ops") / rate("instructions"), kPercentage},
      {"dcache-hit-rate", "data cache hit rate", hit_rate("dcache-miss", "dcache-access"), kPercentage,
       kGroupedFirst},
      {"icache-hit-rate", "instruction cache hit rate", hit_rate("icache-miss", "icache-access"), kPercentage,
       kGroupedFirst},
      {"llc-hit-rate", "last cache hit rate", hit_rate("llc-miss", "llc-access"), kPercentage, kGroupedFirst},
      {"branch-hit-rate", "branch prediction hit rate", hit_rate("branch-misses", "branches"), kPercentage,
       kGroupedFirst},
      {"dcache-mpki", "data cache misses per 1000 instructions", per_thousand_instructions("dcache-miss")},
      {"icache-mpki", "code cache misses per 1000 instructions", per_thousand_instructions("icache-miss")},
      {"llc-mpki", "last cache misses per 1000 instructions", per_thousand_instructions("llc-miss")},
      {"dtlb-mpki", "data TLB misses per 1000 instructions", per_thousand_instructions("dtlb-miss")},
      {"itlb-mpki", "code TLB misses per 1000 instructions", per_thousand_instructions("itlb-miss")},
      {"branch-mpki", "branch misses per 1000 instructions", per_thousand_instructions("branch-misses")},
      {"frontend-stall-share", "cycles stalled in the front end", rate("frontend-stall") / rate("cycles"),
       kPercentage},
      {"backend-stall-share", "cycles stalled in the back end", rate("backend-stall") / rate("cycles"),
       kPercentage},
      {"barrier-stall-share", "cycles stalled by barriers", rate("barrier-stall") / rate("cycles"),
       kPercentage},
  };
  return table;
}

Metrics derive_metrics(std::span<const Rate> rates, std::span<const Metric> table) {
  Metrics result;
  topdown::add_level1_metrics(rates, result);
  const bool has_clocks = std::ranges::any_of(rates, is_turn_clock, &Rate::event);
  const std::vector<Rate> aligned = has_clocks ? over_all_turns(rates) : std::vector<Rate>();
  for (const ModeName& mode : kModeNames) {
    for (const Metric& metric : table) derive_metric(metric, mode, has_clocks ? aligned : rates, result);
  }
  return result;
}

}  // namespace pmc::events
