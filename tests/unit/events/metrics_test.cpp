// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/metrics.h"

#include <map>
#include <random>

#include "events/names.h"
#include "unit/catch.h"

using namespace pmc;
using namespace pmc::events;

namespace {

std::map<std::string, std::string> shown(const std::vector<Rate>& rates,
                                         std::span<const Metric> table = metric_table()) {
  const Metrics metrics = derive_metrics(rates, table);
  std::map<std::string, std::string> texts;
  for (const MetricValue& value : metrics.values) texts[value.name] = format_metric(value);
  for (const OmittedMetric& omitted : metrics.omitted) texts[omitted.name] = omitted.reason;
  return texts;
}

using Shown = std::map<std::string, std::string>;

}  // namespace

TEST_CASE("metrics divide rates") {
  CHECK(
      shown({{"cycles", 3000}, {"instructions", 2000}, {"branches", 400}, {"branch-misses", 10}}) ==
      Shown{
          {"cpi", "1.50"}, {"branch-share", "20.0%"}, {"branch-hit-rate", "97.5%"}, {"branch-mpki", "5.00"}});
  CHECK(shown({{"dcache-access", 10}, {"dcache-miss", 11}}) == Shown{{"dcache-hit-rate", "0.0%"}});
  CHECK(shown({{"dcache-access", 10}, {"dcache-miss", 0}}) == Shown{{"dcache-hit-rate", "100.0%"}});
}

TEST_CASE("a metric's interval holds its true value 95 times in 100") {
  struct Case {
    const char* metric;
    const char* part;
    const char* whole;
    double ratio;
    double truth;
  };
  const Case each = GENERATE(Case{"cpi", "cycles", "instructions", 1.5, 1.5},
                             Case{"dcache-hit-rate", "dcache-miss", "dcache-access", 0.04, 0.96},
                             Case{"llc-hit-rate", "llc-miss", "llc-access", 0.9, 0.1},
                             Case{"branch-mpki", "branch-misses", "instructions", 0.005, 5});
  const auto [part_samples, whole_samples] =
      GENERATE(table<double, double>({{60, 60}, {60, 600}, {400, 100}}));
  std::mt19937 random(1);
  // The module draws each period from 50 to 150% of the mean.
  const auto sample = [&](const char* event, double rate, double samples) {
    Amount amount;
    for (int left = std::poisson_distribution(samples)(random); left > 0; --left) {
      const double weight = std::floor(rate / samples * std::uniform_real_distribution(0.5, 1.5)(random));
      amount += {1, static_cast<std::uint64_t>(weight), weight * weight};
    }
    return sampled_rate(event, amount, 1);
  };
  constexpr int kRounds = 1000;
  int covered = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::vector rates{sample(each.part, 1e9 * each.ratio, part_samples),
                            sample(each.whole, 1e9, whole_samples)};
    for (const MetricValue& value : derive_metrics(rates).values)
      covered += value.name == each.metric && value.low <= each.truth && each.truth <= value.high ? 1 : 0;
  }
  CAPTURE(each.metric, part_samples, whole_samples);
  CHECK(std::abs(covered - 950) <= 28);  // Four standard deviations.
}

TEST_CASE("only events of one mode are divided") {
  CHECK(shown({{"cycles", 9}, {"cycles:u", 4}, {"instructions:u", 2}, {"instructions:k", 1}}) ==
        Shown{{"cpi:u", "2.00"}});
}

TEST_CASE("a metric that cannot be trusted is left out, with the reason") {
  CHECK(shown({{"cycles", 2, 30}, {"instructions", 1, 30}}) == Shown{{"cpi", "2.00"}});
  CHECK(shown({{"cycles", 2, 29}, {"instructions", 1, 30}}) ==
        Shown{{"cpi", "too few samples of cycles: 29, where 30 are needed"}});
  CHECK(shown({{"cycles", 2}, {"instructions", 0}}) == Shown{{"cpi", "no instructions counted"}});
}

TEST_CASE("a metric is any arithmetic over any number of events") {
  const Expression slots = 4 * rate("cycles");
  const std::vector<Metric> table{
      {"wasted", "", max(0, (rate("issued-ops") - rate("instructions") + 2 * rate("branch-misses")) / slots),
       true},
      {"spill", "", rate("llc-miss") / (rate("loads") - rate("stores"))}};
  CHECK(shown({{"cycles", 100}, {"issued-ops", 300}, {"instructions", 220}, {"branch-misses", 10}}, table) ==
        Shown{{"wasted", "25.0%"}});
  CHECK(shown({{"cycles", 100}, {"issued-ops", 300}, {"instructions", 220}}, table).empty());
  // A division by zero is not hidden by what is done with its result.
  CHECK(shown({{"cycles", 0}, {"issued-ops", 3}, {"instructions", 2}, {"branch-misses", 1}}, table) ==
        Shown{{"wasted", "no cycles counted"}});
  CHECK(shown({{"llc-miss", 1}, {"loads", 5}, {"stores", 5}}, table) ==
        Shown{{"spill", "its divisor, from loads and stores, is zero"}});
  CHECK(slots.events() == (slots + slots).events());
}

TEST_CASE("a metric is scaled if one of its own events is") {
  const Metrics metrics =
      derive_metrics(std::vector<Rate>{{"cycles", 2}, {"instructions", 1}, {"loads", 1, std::nullopt, true}});
  REQUIRE(metrics.values.size() == 2);
  for (const MetricValue& value : metrics.values) CHECK(value.scaled == (value.name == "load-share"));
}

TEST_CASE("metrics and presets use portable names") {
  std::vector<std::string_view> used;
  for (const Metric& metric : metric_table())
    std::ranges::copy(metric.expression.events(), std::back_inserter(used));
  for (const Preset& preset : presets()) used.insert(used.end(), preset.events.begin(), preset.events.end());
  for (const std::string_view name : used) {
    REQUIRE(find_portable(name) != nullptr);
    CHECK(find_portable(name)->name == name);
  }
}
