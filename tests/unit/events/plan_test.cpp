// SPDX-License-Identifier: GPL-2.0-or-later
#include <map>
#include <random>
#include <set>

#include "base/model/error.h"
#include "events/catalogue.h"
#include "events/grouping.h"
#include "events/names.h"
#include "unit/catch.h"
#include "unit/events/machines.h"

using namespace machines;
using namespace pmc;
using namespace pmc::events;

namespace {

std::string usage_error(const std::string& events) {
  return message_of<UsageError>([&] { needs({.events = {events}}); });
}

bool together(const Plan& plan, const std::string& a, const std::string& b) {
  const std::uint32_t first = event_of(plan, a).group;
  const std::uint32_t second = event_of(plan, b).group;
  return first == second || first == kEveryGroup || second == kEveryGroup;
}

/// Tries every way to hand out the counters, unlike the product's matching.
bool can_place(std::span<const Encoding> encodings, std::uint32_t general,
               std::uint32_t fixed) {  // NOLINT(misc-no-recursion)
  if (encodings.empty()) return true;
  const Encoding& first = encodings.front();
  const std::uint32_t own = first.fixed_counter < 0 ? 0 : fixed & 1U << first.fixed_counter;
  if (own != 0 && can_place(encodings.subspan(1), general, fixed & ~own)) return true;
  for (unsigned counter = 0; counter < 8; counter += first.paired ? 2 : 1) {
    const std::uint32_t taken = (first.paired ? 3U : 1U) << counter;
    if ((general & first.general_counters & taken) == taken &&
        can_place(encodings.subspan(1), general & ~taken, fixed)) {
      return true;
    }
  }
  return false;
}

void check_groups_fit(const Plan& plan, unsigned general, unsigned fixed) {
  std::set<std::uint32_t> used;
  for (std::uint32_t group = 0; group < plan.groups; ++group) {
    std::map<int, std::vector<Encoding>> by_core;
    for (const Event& event : plan.events) {
      if (event.group != kEveryGroup) used.insert(event.group);
      if (event.software || (event.group != group && event.group != kEveryGroup)) continue;
      for (const Encoding& encoding : event.encodings) by_core[encoding.core_type].push_back(encoding);
    }
    for (const auto& [core, encodings] : by_core)
      CHECK(can_place(encodings, (1U << general) - 1, (1U << fixed) - 1));
  }
  CHECK(used.size() == (plan.groups == 1 ? 0 : plan.groups));
  if (!used.empty()) CHECK(*used.rbegin() == plan.groups - 1);
}

}  // namespace

TEST_CASE("names, modes and periods") {
  Kernel kernel;
  const Plan plan = plan_on(intel(0x55),
                            {.events = {"CPU_cycles:u, L1-dcache-load-misses/period=10k/k", "branch:freq=99",
                                        "cpu/event=0xc2,umask=1,name=uops,period=7/,branches:period=5,cs:ku"},
                             .period = 1000},
                            kernel);
  CHECK(names_of(plan.events) ==
        "cycles:u,dcache-miss:k,cycles,instructions,branches,branch-misses,uops,context-switches");
  CHECK((plan.events[0].user && !plan.events[0].kernel && plan.events[0].period == 1000));
  CHECK((!plan.events[1].user && plan.events[1].kernel && plan.events[1].period == 10000));
  CHECK((plan.events[2].period == 0 && plan.events[2].frequency == 99));
  CHECK((event_of(plan, "branches").period == 5 && event_of(plan, "branches").frequency == 0));
  CHECK(event_of(plan, "uops").period == 7);
  CHECK(names_of(plan_on(intel(0x55), {}, kernel).events) ==
        "cycles,instructions,branches,branch-misses,dcache-access,dcache-miss");
  CHECK(reported_name("cache-misses:u") == "llc-miss:u");
}

TEST_CASE("wrong events get a cause and a remedy") {
  CHECK(usage_error("cylces") == "unknown event 'cylces'; did you mean cycles?");
  CHECK(usage_error("cache-referenses").find("did you mean cache-references") != std::string::npos);
  CHECK(usage_error("cycles:h").starts_with("the event modifier 'h' is not supported"));
  CHECK(usage_error("cycles/period=0/").starts_with("period=0 is out of range"));
  CHECK(usage_error("cycles/period=5").starts_with("'cycles/period=5' lacks its closing slash"));
  CHECK(usage_error("cycles/period=5,freq=5/").starts_with("an event has both"));
  CHECK(usage_error("cycles:period=5,cycles").starts_with("cycles is named twice"));
  CHECK(usage_error("cpu/evnet=1/").starts_with("unknown term 'evnet=1'"));
  CHECK(usage_error("{cycles,instructions}").starts_with("events are grouped automatically"));
  CHECK(usage_error(" , ").starts_with("-e names no event"));
  std::string many;
  for (int i = 0; i < 65; ++i) many += "r" + std::to_string(i) + ",";
  CHECK(usage_error(many).starts_with("more than 64 events"));
}

TEST_CASE("needs tells hardware from software") {
  const auto of = [](const char* events) {
    const Needs found = needs({.events = {events}});
    return std::array{found.hardware, found.software, found.clock};
  };
  CHECK(of("all") == std::array{true, false, false});
  CHECK(of("r3c,faults") == std::array{true, true, false});
  CHECK(of("time") == std::array{false, false, true});
  CHECK(of("software") == std::array{false, true, true});
}

TEST_CASE("without counters, cpu-clock stands in for cycles") {
  Kernel kernel;
  kernel.hardware_error = ENOENT;
  const Driver driver = GENERATE(Driver::perf, Driver::timer);
  const Plan plan = plan_on(intel(0x55), {.events = {"cycles:u,dcache-miss"}, .period = 50}, kernel, driver);
  CHECK(names_of(plan.events) == "cpu-clock:u");
  CHECK(plan.events[0].unit == Unit::nanoseconds);
  CHECK(plan.events[0].period == 10000);
  CHECK(names_of(plan.missing) == "cycles:u,dcache-miss");
  CHECK(describe_missing(plan.missing).size() == 1);
  CHECK(names_of(plan_on(intel(0x55), {.events = {"cycles,cpu-clock"}}, kernel, driver).events) ==
        "cpu-clock");

  const auto failure = [&](const Request& request) {
    return message_of<Error>([&] { plan_on(intel(0x55), request, kernel, driver); });
  };
  CHECK(failure({.events = {"cycles"}, .strict = true}).ends_with("leave out --strict"));
  CHECK(failure({.events = {"loads,stores"}}).starts_with("cannot count loads and stores: "));
}

TEST_CASE("each driver offers its own events") {
  Kernel kernel;
  const Request request{.events = {"cycles,cpu-clock,page-faults"}};
  CHECK(names_of(plan_on(intel(0x55), request, kernel, Driver::perf).events) ==
        "cycles,cpu-clock,page-faults");
  CHECK(names_of(plan_on(intel(0x55), request, kernel, Driver::msr).events) == "cycles");
  CHECK(names_of(plan_on(intel(0x55), request, kernel, Driver::kernel).events) == "cycles");
  CHECK(names_of(plan_on(intel(0x55), request, kernel, Driver::timer).events) == "cpu-clock");
  Kernel no_fixed(4, 0);
  CHECK(names_of(plan_on(intel(0x55), {.events = {"cycles,ref-cycles"}}, no_fixed, Driver::msr).missing) ==
        "ref-cycles");
}

TEST_CASE("an ordinary user counts user mode, and never gets a zero for the rest") {
  Kernel kernel;
  kernel.user_only = true;
  const Plan plan = plan_on(intel(0x55), {.events = {"cycles,instructions:k,context-switches"}}, kernel);
  CHECK(names_of(plan.events) == "cycles");
  CHECK_FALSE(plan.events[0].kernel);
  CHECK(names_of(plan.missing) == "instructions:k,context-switches");
  CHECK(plan.notes.at(0).starts_with("only user mode is counted"));
  CHECK(names_of(plan_on(intel(0x55), "cycles,context-switches:u").missing) == "context-switches:u");
}

TEST_CASE("counters without an interrupt are counted, and never sampled") {
  Kernel kernel;
  kernel.interrupts = false;
  const auto planned = [&](Purpose purpose) {
    return names_of(plan_on(intel(0x55), {.events = {"cycles,loads"}, .purpose = purpose}, kernel).events);
  };
  CHECK(planned(Purpose::sample) == "cpu-clock");
  CHECK(planned(Purpose::trace) == "cpu-clock,loads");
  CHECK(planned(Purpose::count) == "cycles,loads");
}

TEST_CASE("only a default frequency gives way to the kernel's limit") {
  Kernel kernel;
  kernel.rate_limit = 1000;
  const Plan plan = plan_on(intel(0x55), {.events = {"cycles,branches,loads/freq=997/"}}, kernel);
  CHECK((plan.events[0].frequency == 500 && plan.events[2].frequency == 997));
  CHECK(plan.notes.size() == 1);
  CHECK(plan_on(intel(0x55), {.events = {"cycles"}, .frequency = 997}, kernel).notes.empty());
}

TEST_CASE("a trace is one group, led by its first event") {
  Kernel kernel(2, 0);
  const Plan plan = plan_on(
      amd(0x17, 0x31),
      {.events = {"instructions,faults,cycles,loads"}, .period = 9, .purpose = Purpose::trace}, kernel);
  CHECK(names_of(plan.events) == "instructions,page-faults,cycles");
  CHECK(names_of(plan.missing) == "loads");
  CHECK((plan.events[0].sampled && plan.events[0].period == 9));
  CHECK((!plan.events[2].sampled && plan.events[2].period == 0 && plan.events[2].frequency == 0));
}

TEST_CASE("the events of a metric share a group") {
  CHECK(plan_on(intel(0x55), "overview").groups == 1);
  CHECK(plan_on(amd(0x19, 0x21), "overview").groups == 1);

  // In the order given, no pair would fall together.
  const std::string events =
      "cycles,branches,dcache-access,llc-access,loads,instructions,branch-misses,dcache-miss,llc-miss,stores";
  const Plan with_fixed = plan_on(intel(0x55), events);
  CHECK(with_fixed.groups == 2);
  CHECK(event_of(with_fixed, "cycles").group == kEveryGroup);
  CHECK(event_of(with_fixed, "instructions").group == kEveryGroup);
  Kernel four(4, 0);
  for (const Plan& plan : {with_fixed, plan_on(amd(0x17, 0x31), {.events = {events}}, four)}) {
    CHECK(plan.groups <= 3);
    CHECK(together(plan, "cycles", "instructions"));
    CHECK(together(plan, "branches", "branch-misses"));
    CHECK(together(plan, "dcache-access", "dcache-miss"));
    CHECK(together(plan, "llc-access", "llc-miss"));
  }
}

TEST_CASE("any choice of events falls into groups that fit") {
  std::mt19937 random(4);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const std::vector<Description> all = {intel(0x3c),  intel(0x6a),  hybrid(0x97),
                                        hybrid(0xc6), amd(0x17, 1), amd(0x1a, 0x44)};
  for (int round = 0; round < 120; ++round) {
    const Description& machine = all[random() % all.size()];
    const unsigned general = 2 + random() % 5;
    const unsigned fixed = machine.vendor == Vendor::intel ? random() % 4 : 0;
    Request request{.events = {"instructions"}};
    for (const PortableEvent& event : portable_events()) {
      if (random() % 2 == 0)
        request.events.push_back(std::string(event.name) + (random() % 4 == 0 ? ":k" : ""));
    }
    Kernel kernel(general, fixed);
    CAPTURE(round);
    check_groups_fit(plan_on(machine, request, kernel), general, fixed);
  }
}

TEST_CASE("the list is of the machine, whoever asks and whoever holds the counters") {
  const auto processor = x86::make_processor(amd(0x19, 0x21));
  const auto missing = [&](Kernel& kernel, bool has_driver) {
    Catalogue catalogue = make_catalogue(*processor, kernel, has_driver);
    std::erase_if(catalogue.events, [](const Offer& offer) { return offer.lacking.empty(); });
    return catalogue;
  };
  const std::string zen3_lacks =
      "ref-cycles,backend-stall,barrier-stall,issued-ops,ibs-op,ibs-fetch,mem-loads";
  Kernel kernel;
  CHECK(names_of(missing(kernel, true).events) == zen3_lacks);
  CHECK(missing(kernel, true).events[0].lacking == "Zen 3 cores have no such event");

  kernel.hardware_error = EBUSY;
  CHECK(names_of(missing(kernel, true).events) == zen3_lacks);
  CHECK(missing(kernel, true).notes.at(0).starts_with("another profiler"));

  kernel.hardware_error = ENOENT;
  CHECK_FALSE(missing(kernel, false).has_counters);

  kernel.any_error = EACCES;
  CHECK(names_of(missing(kernel, true).events) == zen3_lacks);
  CHECK(missing(kernel, true).notes.at(0).starts_with("no permission"));
  CHECK_FALSE(missing(kernel, false).has_counters);
}
