// SPDX-License-Identifier: GPL-2.0-or-later
// Branch records and precise samples, against code whose every instruction is known.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "collect/sampler/sampler.h"
#include "events/affinity.h"
#include "pmcctl/selftest/bench.h"
#include "pmcctl/selftest/pointer_chase.h"
#include "pmcctl/selftest/workloads.h"
#include "query/outcomes.h"
#include "store/contents.h"

namespace pmc::selftest {
namespace {

/// Where a loop's instructions lie in its x86 form. Other CPUs have no such records.
constexpr std::uint64_t kLoadAt = 4;
constexpr std::uint64_t kStoreAt = 11;
constexpr std::uint64_t kBranchAt = 18;

constexpr std::uint64_t kRecordedSamples = 1000;
/// These interrupts are slow, so Linux throttles a higher rate, and a short trial then sees a few bursts.
constexpr Nanos kLeastSampleGap = kSecond / 4000;
constexpr double kLeastExactShare = 0.97;
constexpr double kEdgeShareTolerance = 0.04;

/// A sample, a branch or a load, at its address in this process.
struct Observation {
  std::uint64_t pc = 0;
  std::uint64_t operand = 0;  ///< A branch's target, or a load's data.
  Operation what;
};
using Observations = std::vector<Observation>;
using Test = std::function<bool(const Observation&)>;

struct Recorded {
  Observations samples;
  Observations operations;

  void add(const Tally& tally) {
    // Operations have only offsets, and a sample tells where their image lies.
    std::map<const Image*, std::uint64_t> bases;
    for (const SampleRow& row : tally.rows) {
      const CodeLocation& place = tally.locations.at(tally.window.counts.at(row.count).key.frame);
      if (row.pc != 0) bases[place.image.get()] = row.pc - place.offset;
      samples.push_back({row.pc, 0, {{.samples = 1, .total = row.weight}}});
    }
    const auto address_of = [&](std::uint32_t frame) {
      return bases[tally.locations.at(frame).image.get()] + tally.locations.at(frame).offset;
    };
    for (const Operation& each : tally.window.operations) {
      operations.push_back({address_of(each.count.key.frame),
                            is_branch(each.outcome) ? address_of(each.target) : each.data, each});
    }
  }
};

/// Throws Error, and leaves the trial broken if sampling had begun.
Recorded record_work(const Way& way, const std::string& event, const std::function<void()>& work,
                     Trial& trial) {
  collect::Options options{.source = std::string(way.source), .backend = std::string(way.backend)};
  options.scope.pids = {static_cast<std::uint32_t>(getpid())};
  options.keep_rows = true;
  options.request.events = {event};
  options.request.branches = way.branches;
  collect::Choice choice = collect::choose(options);
  if (!choice.plan.missing.empty()) throw Error(events::describe_missing(choice.plan.missing).front());
  Recorded recorded;
  trial.broke = true;
  collect::Sampler sampler(std::move(choice), options, [&](const Tally& tally) { recorded.add(tally); });
  work();
  sampler.stop();
  trial.broke = false;
  return recorded;
}

double share_that(const Observations& all, const Test& test) {
  double passed = 0;
  double sum = 0;
  for (const Observation& each : all) {
    sum += static_cast<double>(each.what.count.total);
    passed += test(each) ? static_cast<double>(each.what.count.total) : 0;
  }
  return sum > 0 ? passed / sum : 0;
}

/// How far into its loop an address lies.
std::optional<std::uint64_t> in_loop(std::uint64_t address) {
  for (const Loop& loop : loops()) {
    if (address >= loop.begin && address < loop.end) return address - loop.begin;
  }
  return std::nullopt;
}

Observations in_loops(Observations all) {
  std::erase_if(all, [](const Observation& each) { return !in_loop(each.pc); });
  return all;
}

Check nearly_all(std::string name, const Observations& all, const Test& test) {
  return {std::move(name), share_that(all, test), kLeastExactShare, 1};
}

/// The period is odd, and so out of step with the loops.
std::string paced(std::string_view event, const Bench& bench) {
  const auto samples = std::min<std::uint64_t>(kRecordedSamples, bench.duration() / kLeastSampleGap);
  return fmt::format("{}/period={}/u", event, bench.turns() / samples | 1U);
}

void check_misses(const Bench& bench, const Way& way, const std::string& event, Trial& trial) {
  constexpr double kLeastMissCycles = 5;
  constexpr double kMostMissCycles = 2000;
  const PointerChase chase;
  const auto walk = [&] {
    const events::ScopedAffinity affinity({bench.cpu()});
    const Nanos end = os::read_clock(CLOCK_THREAD_CPUTIME_ID) + bench.duration();
    while (os::read_clock(CLOCK_THREAD_CPUTIME_ID) < end) chase.walk();
  };
  query::Outcomes outcomes;
  for (const Observation& load : record_work(way, event + "/freq=4000/u", walk, trial).operations) {
    const auto& [count, outcome, target, data, latency] = load.what;
    if (chase.holds(data))
      outcomes.add({{.outcome = outcome, .timed = latency != 0}, {count.samples, count.total}, latency});
  }
  trial.checks.push_back({"scattered loads missing L1", outcomes.miss_share().value_or(0), 0.9, 1});
  trial.checks.push_back(
      {"their latency in cycles", outcomes.mean_latency().value_or(0), kLeastMissCycles, kMostMissCycles});
}

}  // namespace

void try_branches(const Bench& bench, const Way& way, Trial& trial) {
  const auto run = [&] { bench.run(); };
  const Observations edges = in_loops(record_work(way, paced("branches", bench), run, trial).operations);
  trial.checks.push_back(nearly_all("edges that close a loop", edges, [](const Observation& edge) {
    return in_loop(edge.pc) == kBranchAt && edge.pc - edge.operand == kBranchAt - kLoadAt;
  }));
  trial.checks.push_back(nearly_all("edges that were predicted", edges,
                                    [](const Observation& edge) { return !is_miss(edge.what.outcome); }));
  for (std::size_t i = 0; i < kTenths.size(); ++i) {
    const double share = kTenths.at(i) / 10.0;
    const auto of_this_loop = [&](const Observation& edge) {
      return edge.pc == loops().at(i).begin + kBranchAt;
    };
    trial.checks.push_back({fmt::format("edges of the {}0% loop", kTenths.at(i)),
                            share_that(edges, of_this_loop), share - kEdgeShareTolerance,
                            share + kEdgeShareTolerance});
  }
}

void try_precision(const Bench& bench, const Way& way, Trial& trial) {
  const bool ibs = access("/sys/bus/event_source/devices/ibs_op", F_OK) == 0;
  const auto run = [&] { bench.run(); };
  if (!ibs) {
    const Observations stores = in_loops(record_work(way, paced("stores", bench) + "p", run, trial).samples);
    trial.checks.push_back(nearly_all("stores at their instruction", stores, [](const Observation& store) {
      return in_loop(store.pc) == kStoreAt;
    }));
  }
  const std::string event = ibs ? "ibs-op" : "mem-loads";
  const Observations loads = in_loops(record_work(way, event + "/freq=4000/u", run, trial).operations);
  trial.checks.push_back(nearly_all("loads at their instruction", loads,
                                    [](const Observation& load) { return in_loop(load.pc) == kLoadAt; }));
  trial.checks.push_back(nearly_all("loads with their address", loads, [&](const Observation& load) {
    return load.operand == reinterpret_cast<std::uintptr_t>(bench.loaded_word());
  }));
  trial.checks.push_back(
      {"of those, hits in L1",
       share_that(loads, [](const Observation& load) { return load.what.outcome == pmc::Outcome::l1; }), 0.9,
       1});
  check_misses(bench, way, event, trial);
}

}  // namespace pmc::selftest
