// SPDX-License-Identifier: GPL-2.0-or-later
#include <functional>

#include "base/model/error.h"
#include "events/affinity.h"
#include "events/plan.h"
#include "pmcctl/selftest/bench.h"
#include "pmcctl/selftest/pointer_chase.h"
#include "pmcctl/selftest/workloads.h"
#include "pmcctl/stat/counters.h"

namespace pmc::selftest {
namespace {

/// Retired events are exact but for our own few thousand; AMD's loads and stores include speculation.
constexpr double kRetiredTolerance = 0.002;
constexpr double kDispatchedTolerance = 0.05;
constexpr double kOwnEvents = 20'000;

/// Nothing, with the reason added to the trial's, if the event cannot be counted exactly here.
std::optional<double> count_alone(std::string_view name, const std::function<void()>& work, Trial& trial) {
  std::string problem;
  try {
    const std::string event = std::string(name) + ":u";
    const events::Plan plan = events::plan({.events = {event}, .purpose = events::Purpose::count}, {});
    const counting::Counters counters(plan.events, {.pids = {static_cast<std::uint32_t>(getpid())}});
    const counting::Readings before = counters.read_counters();
    work();
    const counting::Reading reading = (counters.read_counters() - before).events.front();
    if (!reading.scaled()) return static_cast<double>(reading.count);
    problem = event + " had to share its counter";
  } catch (const Error& error) {
    problem = error.what();
  }
  trial.reason += (trial.reason.empty() ? "" : ". ") + problem;
  return std::nullopt;
}

}  // namespace

void try_counting(const Bench& bench, const Way& /*way*/, Trial& trial) {
  const events::ScopedAffinity affinity({bench.cpu()});
  const auto turns = static_cast<double>(bench.turns());
  const auto run_loops = [&] { bench.run(); };
  for (const PerTurn& known : kPerTurn) {
    const auto count = count_alone(known.event, run_loops, trial);
    if (!count && trial.checks.empty()) return;
    if (!count) continue;
    const bool retired = known.event == "instructions" || known.event == "branches";
    trial.checks.push_back(near(std::string(known.event), *count, known.count * turns,
                                retired ? kRetiredTolerance : kDispatchedTolerance));
    trial.checks.back().most += kOwnEvents;
  }
  for (const char* rare : {"branch-misses", "dcache-miss"}) {
    if (const auto count = count_alone(rare, run_loops, trial)) {
      trial.checks.push_back({std::string(rare) + " in a tight loop", *count, 0, turns / 100 + kOwnEvents});
    }
  }
  const PointerChase chase;
  const auto walk = [&] { chase.walk(); };
  if (const auto count = count_alone("dcache-miss", walk, trial)) {
    trial.checks.push_back(
        {"dcache-miss in a random walk", *count, 0.5 * PointerChase::kHops, 4.0 * PointerChase::kHops});
  }
}

}  // namespace pmc::selftest
