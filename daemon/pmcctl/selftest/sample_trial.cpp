// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <numeric>

#include "base/model/error.h"
#include "collect/sampler/sampler.h"
#include "pmcctl/selftest/bench.h"
#include "pmcctl/selftest/workloads.h"

namespace pmc::selftest {
namespace {

constexpr std::uint64_t kWantedSamples = 400;
constexpr double kTotalTolerance = 0.05;
constexpr double kShareTolerance = 0.03;
/// Time is also spent in interrupts and stolen by hypervisors, and clocks change their rate.
constexpr double kTimeTolerance = 0.15;
constexpr double kTimeShareTolerance = 0.08;

/// The weight of one event's samples in each loop.
using Weights = std::array<double, kTenths.size()>;

struct Findings {
  std::vector<Weights> weights;  ///< By event.
  double lost = 0;

  void add(const Tally& tally) {
    const auto copies = loops();
    for (const SampleRow& row : tally.rows) {
      const std::size_t event = tally.window.counts.at(row.count).key.event;
      for (std::size_t i = 0; i < copies.size(); ++i) {
        if (row.pc >= copies.at(i).begin && row.pc < copies.at(i).end) {
          weights.at(event).at(i) += static_cast<double>(row.weight);
        }
      }
    }
    for (const EventSpan& span : tally.window.events) lost += static_cast<double>(span.counters.all_lost());
  }
};

collect::Options options_for(const Bench& bench, const Way& way) {
  collect::Options options{.source = std::string(way.source), .backend = std::string(way.backend)};
  options.scope.pids = {static_cast<std::uint32_t>(getpid())};
  options.rotate = kHour;
  options.keep_rows = true;
  options.request.try_overflow = false;  // Missing samples are a failure here, not a reason to skip.
  const auto with_period = [](std::string_view event, std::uint64_t total) {
    return fmt::format("{}/period={}/u", event, total / kWantedSamples + 1);
  };
  const std::uint64_t instructions = kPerTurn[0].count * bench.turns();
  options.request.events = {with_period("instructions", instructions), with_period("branches", bench.turns()),
                            with_period("cycles", instructions / 2)};
  if (way.by_clock) options.request.events = {with_period("cpu-clock", bench.duration())};
  return options;
}

void check_event(const Event& event, const Weights& weights, const Bench& bench, Nanos cpu_time,
                 Trial& trial) {
  const std::string name = event.name.substr(0, event.name.find(':'));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double share_tolerance = kTimeShareTolerance;
  for (const PerTurn& known : kPerTurn) {
    if (known.event != name) continue;
    trial.checks.push_back(
        near(name, total, static_cast<double>(known.count * bench.turns()), kTotalTolerance));
    share_tolerance = kShareTolerance;
  }
  if (event.unit == Unit::nanoseconds) {
    trial.checks.push_back(near(name + " in ns", total, static_cast<double>(cpu_time), kTimeTolerance));
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double share = kTenths.at(i) / 10.0;
    trial.checks.push_back({fmt::format("{} in the {}0% loop", name, kTenths.at(i)),
                            total > 0 ? weights.at(i) / total : 0, share - share_tolerance,
                            share + share_tolerance});
  }
}

}  // namespace

void try_sampling(const Bench& bench, const Way& way, Trial& trial) {
  const collect::Options options = options_for(bench, way);
  collect::Choice choice = collect::choose(options);
  if (!choice.plan.missing.empty()) {
    trial.reason = events::describe_missing(choice.plan.missing).front();
    // Many arm64 cores count no retired branches.
    if (choice.plan.missing.size() > 1 || choice.plan.missing.front().name != "branches:u") return;
  }
  const std::vector<Event> events = choice.plan.events;
  Findings findings{.weights = std::vector<Weights>(events.size())};

  trial.broke = true;
  collect::Sampler sampler(std::move(choice), options, [&](const Tally& tally) { findings.add(tally); });
  const Nanos cpu_time = bench.run();
  sampler.stop();
  trial.broke = false;

  for (std::size_t i = 0; i < events.size(); ++i) {
    const bool had_counter = events[i].group == kEveryGroup || events[i].group == 0;
    if (had_counter) check_event(events[i], findings.weights[i], bench, cpu_time, trial);
  }
  trial.checks.push_back({"lost samples", findings.lost, 0, 0});
}

}  // namespace pmc::selftest
