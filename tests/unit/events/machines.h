// SPDX-License-Identifier: GPL-2.0-or-later
// Made-up machines for the tests of events.
#pragma once

#include <cerrno>
#include <stdexcept>

#include "events/plan.h"
#include "events/probe.h"
#include "events/x86.h"

namespace machines {

using pmc::events::x86::Description;
using pmc::events::x86::Vendor;

inline Description intel(unsigned model) {
  return {.vendor = Vendor::intel, .family = 6, .model = model};
}

inline Description amd(unsigned family, unsigned model) {
  return {.vendor = Vendor::amd, .family = family, .model = model};
}

inline Description hybrid(unsigned model) {
  Description machine = intel(model);
  machine.cores = {{0, "P-cores", "cpu_core", {0, 1}, 4}, {1, "E-cores", "cpu_atom", {2, 3}, 10}};
  return machine;
}

/// A kernel with `general` counters, and the given answers to perf_event_open.
struct Kernel : pmc::events::Probe {
  explicit Kernel(unsigned general = 4, unsigned fixed = 3) {
    const pmc::events::Counters each{(1U << general) - 1, (1U << fixed) - 1};
    counters = pmc::events::make_counter_probe({each, each, each, each});
  }
  int try_open(const pmc::Event& event, const pmc::Encoding& encoding) override {
    const bool wants_records = event.branches || encoding.precision == pmc::Encoding::Precision::pebs;
    if (wants_records && !has_records) return EOPNOTSUPP;
    if (any_error != 0) return any_error;
    if (event.kernel && user_only) return EACCES;
    return event.software ? 0 : hardware_error;
  }
  bool fit(const std::vector<pmc::Encoding>& encodings) override {
    return encodings.front().perf_type == PERF_TYPE_HW_CACHE || counters->fit(encodings);
  }
  bool drops_overflows(const pmc::Encoding& /*cycles*/) override { return !interrupts; }
  std::uint32_t highest_sample_rate() override { return rate_limit; }

  std::unique_ptr<pmc::events::Probe> counters;
  bool interrupts = true;
  std::uint32_t rate_limit = 100'000;
  int any_error = 0;
  int hardware_error = 0;
  bool user_only = false;
  bool has_records = true;  ///< LBR and PEBS.
};

inline pmc::events::Plan plan_on(const Description& machine, const pmc::events::Request& request,
                                 Kernel& kernel, pmc::events::Driver driver = pmc::events::Driver::perf) {
  return pmc::events::plan(request, driver, *pmc::events::x86::make_processor(machine), kernel);
}

inline pmc::events::Plan plan_on(const Description& machine, const std::string& events) {
  Kernel kernel = machine.vendor == Vendor::amd ? Kernel(6, 0) : Kernel();
  return plan_on(machine, {.events = {events}}, kernel);
}

inline const pmc::Event& event_of(const pmc::events::Plan& plan, const std::string& name) {
  for (const pmc::Event& event : plan.events) {
    if (event.name == name) return event;
  }
  throw std::out_of_range("the plan has no " + name);
}

/// Their names, with commas between.
template <typename Named>
std::string names_of(const std::vector<Named>& things) {
  std::string names;
  for (const Named& thing : things) names += (names.empty() ? "" : ",") + thing.name;
  return names;
}

}  // namespace machines
