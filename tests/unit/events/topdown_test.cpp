// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "events/metrics.h"
#include "events/topdown/event_names.h"
#include "events/topdown/split.h"
#include "events/topdown/turns.h"
#include "machines.h"
#include "unit/catch.h"

namespace {

namespace topdown = pmc::events::topdown;
using pmc::SlotPart;

bool is_level1(const pmc::Event& event) {
  const topdown::Term* term = topdown::term_of(event.name);
  return term != nullptr && term->role == topdown::Role::level1;
}

std::set<std::uint32_t> level1_groups(const pmc::events::Plan& plan) {
  std::set<std::uint32_t> groups;
  for (const pmc::Event& event : plan.events) {
    if (is_level1(event)) groups.insert(event.group);
  }
  return groups;
}

machines::Description with_smt(machines::Description machine) {
  machine.smt = true;
  return machine;
}

}  // namespace

TEST_CASE("each top-down term has one clock, in whose turns it counts, however few the counters are") {
  for (const machines::Description& machine :
       {machines::intel(0x5e), with_smt(machines::intel(0x55)), machines::intel(0x6a), machines::intel(0x8f),
        machines::hybrid(0x97), machines::hybrid(0xbd), machines::amd(0x19, 0x11),
        machines::amd(0x1a, 0x02)}) {
    for (const unsigned general : {2U, 4U, 6U, 8U}) {
      CAPTURE(machine.model, general);
      machines::Kernel kernel(general, machine.vendor == machines::Vendor::amd ? 0 : 3);
      const auto plan = machines::plan_on(machine, {.events = {"topdown:u"}}, kernel);
      CHECK(plan.missing.empty());
      CHECK(machines::event_of(plan, "cycles:u").group == pmc::kEveryGroup);
      const std::vector<topdown::TurnClock> clocks = topdown::turn_clocks(plan.events);
      for (const pmc::Event& event : plan.events) {
        if (topdown::term_of(event.name) == nullptr) continue;
        const auto times_it = [&](const topdown::TurnClock& clock) {
          return topdown::times(clock.name, event.name);
        };
        REQUIRE(std::ranges::count_if(clocks, times_it) == 1);
        CHECK(std::ranges::find_if(clocks, times_it)->runs_in(event.group));
        CHECK(std::ranges::find_if(clocks, times_it)->cpus == event.encodings.at(0).cpus);
      }
      for (const pmc::Encoding& cores : machines::event_of(plan, "cycles:u").encodings) {
        std::uint64_t groups = 0;
        for (const topdown::TurnClock& clock : clocks) groups += clock.cpus == cores.cpus ? clock.groups : 0;
        CHECK(groups == (1ULL << plan.groups) - 1);
      }
      const std::vector<std::uint32_t> order = topdown::turn_order(plan.events, plan.groups);
      const std::set<std::uint32_t> first = level1_groups(plan);
      CHECK(order.front() == 0);
      CHECK(std::set(order.begin(), order.end()).size() == plan.groups);
      CHECK(2 * std::ranges::count_if(order, [&](auto group) { return first.contains(group); }) >=
            std::ssize(order));
    }
  }
}

TEST_CASE("level 1 shares one group where the counters allow it") {
  CHECK(level1_groups(machines::plan_on(machines::intel(0x5e), "topdown")).size() == 1);
  CHECK(level1_groups(machines::plan_on(machines::amd(0x19, 0x11), "cache,topdown")).size() == 1);
  machines::Kernel beside_watchdog(5, 0);
  CHECK(level1_groups(machines::plan_on(machines::amd(0x19, 0x11), {.events = {"topdown"}}, beside_watchdog))
            .size() == 1);
}

TEST_CASE("with a fixed period, returns get a shorter one") {
  const auto plan = machines::plan_on(machines::intel(0x5e), "topdown/period=320000/");
  CHECK(machines::event_of(plan, "topdown.skylake.retired").period == 320'000);
  CHECK(machines::event_of(plan, "topdown.skylake.returns").period == 10'000);
}

TEST_CASE("counting takes only level 1, and a hybrid's cycles for each type of core") {
  machines::Kernel kernel(8, 3);
  const pmc::events::Request request{.events = {"topdown"}, .purpose = pmc::events::Purpose::count};
  CHECK(machines::names_of(machines::plan_on(machines::intel(0x5e), request, kernel).events) ==
        "cycles,instructions,topdown.skylake.retired,topdown.skylake.issued,topdown.skylake.frontend,"
        "topdown.skylake.recovery");
  machines::Kernel zen(6, 0);
  CHECK(machines::names_of(machines::plan_on(machines::amd(0x19, 0x11), request, zen).events)
            .starts_with("cycles,topdown."));
  const auto plan = machines::plan_on(machines::hybrid(0x97), request, kernel);
  CHECK(machines::event_of(plan, "topdown.gracemont.cycles").encodings.at(0).cpus ==
        std::vector<unsigned>{2, 3});
}

TEST_CASE("a CPU without slots gets plain events and a note, and one without counters a reason") {
  const auto zen2 = machines::plan_on(machines::amd(0x17, 0x31), "topdown");
  CHECK(machines::names_of(zen2.events) ==
        "cycles,instructions,branch-misses,dcache-miss,llc-miss,icache-miss,frontend-stall");
  CHECK(zen2.missing.empty());
  CHECK(zen2.notes.at(0).starts_with("top-down analysis has only plain events"));

  machines::Kernel none;
  none.hardware_error = ENOENT;
  const auto plan = machines::plan_on(machines::intel(0x5e), {.events = {"topdown"}}, none);
  CHECK(machines::names_of(plan.events) == "cpu-clock");
  CHECK(machines::names_of(plan.missing) == "cycles,instructions,topdown");
}

TEST_CASE("top-down does without precise loads, even when strict") {
  machines::Kernel kernel;
  const pmc::events::Request request{.events = {"topdown"}, .strict = true};
  CHECK(machines::event_of(machines::plan_on(machines::intel(0x5e), request, kernel), "mem-loads").precise());
  kernel.has_records = false;
  const auto plan = machines::plan_on(machines::intel(0x5e), request, kernel);
  CHECK(std::ranges::none_of(plan.events, &pmc::Event::precise));
  CHECK(plan.notes.at(0).starts_with("explain will not name the loads"));
}

TEST_CASE("a hybrid's types of core count by their cycles, and are apart where they are only counted") {
  // The P-cores have three quarters of the cycles and only work. The E-cores only wait.
  std::vector<pmc::events::Rate> rates{{"cycles", 400},
                                       {"topdown.golden-cove.slots", 1800},
                                       {"topdown.golden-cove.retired", 1800},
                                       {"topdown.golden-cove.frontend", 0},
                                       {"topdown.golden-cove.backend", 0},
                                       {"topdown.golden-cove.dropped", 0},
                                       {"topdown.gracemont.retired", 0},
                                       {"topdown.gracemont.frontend", 0},
                                       {"topdown.gracemont.backend", 500}};
  const auto metrics_with = [&](const std::string& big, const std::string& small) {
    std::vector<pmc::events::Rate> all = rates;
    all.insert(all.end(), {{big, 300}, {small, 100}});
    std::map<std::string, double> values;
    for (const pmc::MetricValue& metric : pmc::events::derive_metrics(all).values)
      values[metric.name] = metric.value;
    return values;
  };
  const auto sampled = metrics_with(
      "topdown.turn(golden-cove.slots+golden-cove.retired+golden-cove.frontend+golden-cove.backend+golden-"
      "cove.dropped)",
      "topdown.turn(gracemont.retired+gracemont.frontend+gracemont.backend)");
  CHECK(sampled.at("retiring") == Approx(0.75));
  CHECK(sampled.at("backend-bound") == Approx(0.25));
  const auto counted = metrics_with("topdown.golden-cove.cycles", "topdown.gracemont.cycles");
  CHECK(counted.at("retiring@golden-cove") == Approx(1));
  CHECK(counted.at("backend-bound@gracemont") == Approx(1));
  CHECK_FALSE(counted.contains("retiring"));
}

TEST_CASE("the margins of shares hold the truth about 95 times in 100") {
  // A Skylake that retires 0.3 of its slots, loses 0.1 each to the front end and to bad speculation, and 0.5
  // to the back end, three quarters of it to memory. Counts are for each cycle, in two groups.
  const std::vector<std::map<std::string, double>> groups{
      {{"retired", 1.2}, {"issued", 1.4}, {"frontend", 0.4}, {"recovery", 0.05}},
      {{"memory-stalls", 0.3}, {"stalls", 0.3}, {"one-port", 0.1}, {"two-ports", 0}, {"store-stalls", 0}}};
  const std::map<SlotPart, double> truth{{SlotPart::retiring, 0.3},        {SlotPart::frontend, 0.1},
                                         {SlotPart::bad_speculation, 0.1}, {SlotPart::backend, 0.5},
                                         {SlotPart::memory, 0.375},        {SlotPart::core, 0.125}};
  constexpr int kTrials = 300;
  std::mt19937_64 random(23);
  for (const double samples : {60.0, 2000.0}) {
    const auto draw = [&](const std::string& name, double per_cycle) {
      const double weight = std::max(per_cycle, 0.01) * 1e6;
      const auto count = per_cycle > 0 ? std::poisson_distribution<std::uint64_t>(samples)(random) : 0;
      const auto events = static_cast<double>(count) * weight;
      return pmc::events::sampled_rate(name, {count, static_cast<std::uint64_t>(events), events * weight}, 1);
    };
    std::map<SlotPart, int> held;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<pmc::events::Rate> rates{draw("cycles", 1)};
      for (const auto& group : groups) {
        std::string names;
        for (const auto& [term, per_cycle] : group) {
          rates.push_back(draw("topdown.skylake." + term, per_cycle));
          names += (names.empty() ? "skylake." : "+skylake.") + term;
        }
        rates.push_back(draw("topdown.turn(" + names + ")", 1));
      }
      const auto split =
          topdown::measure_split(rates, topdown::method_for(rates).value(), topdown::Depth::level2).value();
      for (const auto& [part, share] : truth)
        held[part] += split.bounds_of(part).low <= share && share <= split.bounds_of(part).high ? 1 : 0;
    }
    int all = 0;
    for (const auto& [part, times] : held) {
      CAPTURE(samples, part);
      CHECK(times > 0.9 * kTrials);  // Four standard deviations.
      all += times;
    }
    CHECK(all < 0.99 * kTrials * static_cast<double>(truth.size()));
  }
}

TEST_CASE("whatever was counted, each share lies within its margins, and those within all slots") {
  std::mt19937_64 random(24);
  const auto any_rate = [&](const std::string& name) {
    const std::uint64_t samples = random() % 4 == 0 ? 0 : random() % 1000;
    const auto weight = static_cast<double>(1 + random() % 10);
    const auto total = static_cast<double>(samples) * weight;
    return pmc::events::sampled_rate(name, {samples, static_cast<std::uint64_t>(total), total * weight}, 1);
  };
  int measured = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<pmc::events::Rate> rates;
    for (const char* name :
         {"cycles", "instructions", "branch-misses", "dcache-miss", "topdown.", "topdown.turn(",
          "topdown.zen4.", "topdown.zen9.retired", "topdown.turn(instructions+):"})
      rates.push_back(any_rate(name));
    for (const topdown::Family& family : topdown::families()) {
      if (random() % 12 != 0) continue;
      for (const topdown::Term& term : family.terms) {
        const std::string name = topdown::term_event(family, term.name);
        if (random() % 20 != 0) rates.push_back(any_rate(name));
        if (random() % 4 == 0) rates.push_back(any_rate(topdown::clock_event({name})));
      }
    }
    const auto split =
        topdown::measure_split(rates, topdown::method_for(rates).value(), topdown::Depth::level2);
    measured += split ? 1 : 0;
    for (const auto& part : split.value_or(pmc::SlotSplit()).parts) {
      const auto [value, low, high] = part.value_or(pmc::Estimate());
      REQUIRE((0 <= low && low <= value && value <= high && high <= 1));
    }
  }
  CHECK(measured > 50);
}
