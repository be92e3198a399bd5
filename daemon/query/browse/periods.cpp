// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/periods.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

#include "query/keys.h"

namespace pmc::query {
namespace {

constexpr std::size_t kMostGlancedRuns = 16;
constexpr std::int64_t kMostWindowsForBuilds = 5000;

struct NoVisitor : Visitor {
  void hit(const Hit& /*hit*/) override {}
};

struct BuildFinder : Visitor {
  void begin(const ScannedWindow& window) override { span = window.span; }
  void hit(const Hit& hit) override {
    BuildPeriod& period = periods[hit.module];
    period.from = std::min(period.from, span.from);
    period.to = std::max(period.to, span.to);
    period.samples += hit.amount.samples;
  }

  WindowSpan span;
  std::unordered_map<const Module*, BuildPeriod> periods;
};

}  // namespace

std::vector<RunPeriod> run_periods(History& history) {
  std::vector<RunPeriod> periods;
  std::map<const SelectedRun*, std::size_t> places;
  for (const auto& [run, span, active] : history.windows()) {
    const auto [place, added] = places.try_emplace(run, periods.size());
    RunPeriod& period = added ? periods.emplace_back(RunPeriod{run}) : periods[place->second];
    period.from = std::min(period.from, span.from);
    period.to = std::max(period.to, span.to);
    if (span.to > span.from) period.last_window = span.id;
  }
  std::ranges::stable_sort(periods, {}, &RunPeriod::from);
  return periods;
}

Overview glance_at(History& history, const std::vector<RunPeriod>& runs) {
  const auto latest = std::span(runs).last(std::min(runs.size(), kMostGlancedRuns));
  const auto picks = [&](const ScannedWindow& window) {
    return std::ranges::any_of(latest, [&](const RunPeriod& period) {
      return period.run == window.run && period.last_window == window.span.id;
    });
  };
  NoVisitor none;
  return history.scan({.picks = picks}, none);
}

std::vector<BuildPeriod> build_periods(History& history) {
  BuildFinder finder;
  history.scan({.each_window = history.windows_near() <= kMostWindowsForBuilds}, finder);
  std::map<std::pair<std::string, std::string>, BuildPeriod> merged;
  for (const auto& [module, part] : finder.periods) {
    if (!traits_of(module->kind).in_file || build_label(*module).empty()) continue;
    BuildPeriod& sum = merged[{module->name, build_label(*module)}];
    sum = {module->name, build_label(*module), std::min(sum.from, part.from), std::max(sum.to, part.to),
           sum.samples + part.samples};
  }
  std::vector<BuildPeriod> periods;
  periods.reserve(merged.size());
  for (auto& [names, period] : merged) periods.push_back(std::move(period));
  std::ranges::stable_sort(periods, std::greater(), &BuildPeriod::samples);
  return periods;
}

}  // namespace pmc::query
