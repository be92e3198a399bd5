// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/causes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "events/metrics.h"
#include "query/explain/judge.h"
#include "query/rates.h"

namespace pmc::query {
namespace {

/// A smaller factor is no cause, however sure it is.
constexpr double kLeastCauseFactor = 1.05;
/// The verdicts of so many of the hottest rows are compared, beside those of the rows that changed.
constexpr std::size_t kMostJudgedRows = 200;

std::vector<events::Rate> rates_on_side(Side& side, const Overview& overview, std::size_t row) {
  return rates_of_part(overview, [&](std::size_t event) {
    RowAmount own{
        side.amount(event, row), overview.events[event].active_seconds, {}, side.at_entry(event, row)};
    for (const Side::Batch& batch : side.batches(event, row)) own.batches.push_back(batch.total);
    return own;
  });
}

/// One side's cycles for an instruction, with the standard errors of the logarithms of that and of
/// instructions.
struct Pace {
  double cpi = 0;
  double cpi_error = 0;
  double instructions_error = 0;
};

std::optional<Pace> pace_of(std::span<const events::Rate> sampled, std::string_view mode) {
  const std::vector<events::Rate> rates = events::over_all_turns(sampled);
  const events::Rate* cycles = events::find_rate(rates, "cycles", mode);
  const events::Rate* instructions = events::find_rate(rates, "instructions", mode);
  for (const events::Rate* rate : {cycles, instructions}) {
    if (rate == nullptr || rate->samples < events::kFewestMetricSamples) return std::nullopt;
  }
  return Pace{cycles->per_second / instructions->per_second,
              std::hypot(cycles->error(), instructions->error()), instructions->error()};
}

Factor factor_of(double ratio, double error) {
  Factor factor{
      {ratio - 1, ratio * std::exp(-kNormal95 * error) - 1, ratio * std::exp(kNormal95 * error) - 1}};
  if (factor.change.low > 0 && ratio > kLeastCauseFactor) factor.direction = 1;
  if (factor.change.high < 0 && ratio < 1 / kLeastCauseFactor) factor.direction = -1;
  return factor;
}

std::set<std::vector<Label>> rows_whose_cpi_changed(const Comparison& comparison, std::string_view mode) {
  std::set<std::vector<Label>> rows;
  for (const auto& [labels, changes] : comparison.row_metrics) {
    for (const MetricChange& change : changes) {
      if (change.significant && change.now.name == std::string("cpi").append(mode)) rows.insert(labels);
    }
  }
  return rows;
}

/// The fewest samples that any of the hottest rows has on both sides.
std::uint64_t least_of_hottest(const EventComparison& cycles) {
  std::vector<std::uint64_t> samples;
  for (const RowChange& row : cycles.rows)
    samples.push_back(std::min(row.base_amount.samples, row.amount.samples));
  std::ranges::sort(samples, std::greater());
  return samples.size() > kMostJudgedRows ? samples[kMostJudgedRows] + 1 : 0;
}

}  // namespace

void find_causes(Comparison& comparison, Side& base, Side& now) {
  if (comparison.tree || comparison.now.population != Population::samples) return;
  const std::optional<Judge> first = Judge::of(comparison.base, comparison.keys);
  const std::optional<Judge> second = Judge::of(comparison.now, comparison.keys);
  if (!first || !second) return;
  const auto cycles = std::ranges::find(comparison.events, comparison.now.events[second->cycles()].name,
                                        &EventComparison::name);
  const std::string_view mode = second->method().mode;
  if (cycles == comparison.events.end() || first->method().mode != mode) return;

  const std::set<std::vector<Label>> cpi_changed = rows_whose_cpi_changed(comparison, mode);
  // Plain events seldom give a verdict, and take long to give none.
  const bool judges = !first->method().is_plain() && !second->method().is_plain();
  const std::uint64_t hot = judges ? least_of_hottest(*cycles) : UINT64_MAX;
  for (const RowChange& row : cycles->rows) {
    const std::uint64_t samples = std::min(row.base_amount.samples, row.amount.samples);
    const bool changed = row.significant || cpi_changed.contains(row.labels);
    if (samples < events::kFewestMetricSamples || (!changed && samples < hot)) continue;
    const std::vector<events::Rate> before = rates_on_side(base, comparison.base, row.number);
    const std::vector<events::Rate> after = rates_on_side(now, comparison.now, row.number);
    Cause cause{row.labels};
    if (judges) {
      cause.base_bound = first->verdict(before).bound;
      cause.bound = second->verdict(after).bound;
    }
    if (!changed && !cause.verdict_changed()) continue;
    const std::optional<Pace> old_pace = pace_of(before, mode);
    const std::optional<Pace> new_pace = pace_of(after, mode);
    if (old_pace && new_pace) {
      const double slowdown = new_pace->cpi / old_pace->cpi;
      cause.cpi = factor_of(slowdown, std::hypot(old_pace->cpi_error, new_pace->cpi_error));
      cause.instructions = factor_of(row.value / row.base_value / slowdown,
                                     std::hypot(old_pace->instructions_error, new_pace->instructions_error));
    }
    if (cause.cpi || cause.verdict_changed()) comparison.causes.push_back(std::move(cause));
  }
}

}  // namespace pmc::query
