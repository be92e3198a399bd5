// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/choice.h"

#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <span>

#include "events/processor.h"

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "collect/source/kmod_source.h"
#include "collect/source/perf_source.h"

namespace pmc::collect {
namespace {

struct Backend {
  std::string_view name;
  pmcs_backend_id id;
  events::Driver driver;
};

/// The best first.
constexpr std::array<Backend, 3> kBackends{{
    {"msr", PMCS_BACKEND_MSR, events::Driver::msr},
    {"kernel", PMCS_BACKEND_KERNEL, events::Driver::kernel},
    {"timer", PMCS_BACKEND_TIMER, events::Driver::timer},
}};

Run describe_machine() {
  utsname names{};
  uname(&names);
  return {.started = os::wall_now(),
          .host = &names.nodename[0],
          .boot_id = os::read_line("/proc/sys/kernel/random/boot_id"),
          .kernel = &names.release[0],
          .cpu = events::this_processor()->name()};
}

std::optional<double> cap_for(const Options& options, const events::Plan& plan) {
  constexpr double kDefaultCap = 0.01;
  if (!options.meters_overhead || options.max_overhead) return options.max_overhead;
  return std::ranges::all_of(plan.events, &Event::default_frequency) ? std::optional(kDefaultCap)
                                                                     : std::nullopt;
}

source::Settings settings_for(const Options& options, const Choice& choice) {
  return {choice.scope, choice.plan.events, options.request.purpose == events::Purpose::trace, options.stacks,
          cap_for(options, choice.plan)};
}

/// Why `auto` does not even try the module, or nothing if it should.
std::optional<std::string> reason_for_perf(const Options& options, const events::Needs& needs) {
  if (options.source == "perf") return "chosen with --source";
  if (options.source == "kmod" || options.backend != "auto") return std::nullopt;
  if (!options.scope.whole_machine())
    return "single processes are sampled through perf_event_open, which leaves the module free";
  // The module's hook in the scheduler needs neither BPF nor a recent kernel.
  const bool timer_will_do = needs.waits && !needs.hardware;
  if (needs.software || (needs.clock && !timer_will_do)) return "software events come from perf_event_open";
  if (needs.load_latency) return "some CPUs time loads only in a group, which takes perf_event_open";
  return std::nullopt;
}

void open_backend(const std::shared_ptr<source::Device>& device, const pmcs_caps& caps,
                  const Backend& backend, const Options& options, Choice& choice) {
  events::Capacity capacity{.driver = backend.driver};
  for (std::size_t type = 0; type < capacity.cores.size(); ++type) {
    const pmcs_core_caps& core = std::span(caps.cores)[type];
    capacity.cores.at(type) = {core.general_mask, core.fixed_mask};
  }
  choice.plan = events::plan(options.request, capacity);
  choice.source = source::open_kmod_source(device, backend.id, settings_for(options, choice));
  choice.run.source = "kmod";
  choice.run.backend = backend.name;
  choice.run.sees_interrupts = backend.id != PMCS_BACKEND_TIMER && (caps.flags & PMCS_CAP_MASKABLE) == 0;
  choice.run.sees_preemption = (caps.flags & PMCS_CAP_PREEMPT_TRACKED) != 0;
}

/// What speaks against msr, even if its counters are free.
std::optional<std::string> reason_against_msr(const events::Needs& needs) {
  if (needs.kernel_driver) return source::explain_reason(PMCS_REASON_NEEDS_DRIVER);
  if (os::guests_own_the_pmu())
    return "KVM hands the PMU to its guests, which only the kernel's driver allows for; use --backend kernel";
  return std::nullopt;
}

void open_module(const Options& options, const events::Needs& needs, Choice& choice) {
  const auto device = std::make_shared<source::Device>();
  const pmcs_caps caps = device->capabilities();
  const bool named = options.backend != "auto";
  const std::optional<std::string> against_msr = reason_against_msr(needs);
  const std::string best_reason = options.share_counters
                                      ? "the counters are to be shared, and a trial overflow arrived"
                                      : "the counters are free, and a trial overflow arrived";
  std::string why_not_best;  // What stands in the way of msr says most, and has the remedy.
  std::optional<std::string> first_failure;
  for (const Backend& backend : kBackends) {
    if (named && backend.name != options.backend) continue;
    const std::uint32_t reason = std::span(caps.backends)[backend.id].reason;
    const bool unwanted = options.share_counters && backend.id == PMCS_BACKEND_MSR;
    if (!named && (unwanted || reason == PMCS_REASON_NO_BACKEND)) continue;
    std::string obstacle;
    const bool can_be_freed = reason == PMCS_REASON_NONE || reason == PMCS_REASON_COUNTERS_BUSY;
    if (against_msr && backend.id == PMCS_BACKEND_MSR && can_be_freed) {
      obstacle = *against_msr;
    } else if (reason != PMCS_REASON_NONE) {
      obstacle = source::explain_reason(reason);
    } else if (!named && !needs.hardware && backend.id != PMCS_BACKEND_TIMER) {
      obstacle = "no hardware event was asked for";
    } else {
      try {
        open_backend(device, caps, backend, options, choice);
        choice.run.reason = named ? "chosen with --backend" : why_not_best;
        if (choice.run.reason.empty()) choice.run.reason = best_reason;
        return;
      } catch (const UsageError&) {
        throw;
      } catch (const source::DeviceError&) {
        throw;
      } catch (const Error& error) {
        obstacle = error.what();
        if (!first_failure) first_failure = obstacle;
      }
    }
    if (why_not_best.empty()) why_not_best = obstacle;
  }
  throw Error(first_failure.value_or("backend " + options.backend + " cannot be used: " + why_not_best));
}

/// Top-down analysis does without precise loads, but a driver that has them is the better choice.
void need_precise_loads(events::Needs& needs) {
  const auto processor = events::this_processor();
  const std::string_view loads = processor->precise_loads();
  if (loads.empty()) return;
  const events::Recipe recipe = processor->precise(processor->cores().front(), loads);
  if (!recipe.lacking.empty()) return;
  needs.kernel_driver = true;
  needs.load_latency = needs.load_latency || recipe.encoding.leader_config != 0;
}

void open_perf(const Options& options, const std::string& reason, Choice& choice) {
  if (choice.scope.whole_machine()) os::require_whole_machine();
  choice.plan = events::plan(options.request, {.driver = events::Driver::perf});
  choice.source = source::open_perf_source(settings_for(options, choice));
  choice.run.source = choice.run.backend = "perf";
  choice.run.reason = reason;
}

void describe_records(const std::vector<Event>& events, Run& run) {
  run.sees_branches = std::ranges::any_of(events, &Event::branches);
  run.sees_loads = std::ranges::any_of(events, &Event::precise);
}

}  // namespace

Choice choose(const Options& options) {
  check_options(options);
  events::Needs needs = events::needs(options.request);
  const bool module_named = options.source == "kmod" || options.backend != "auto";
  if (needs.topdown && options.backend == "auto" && options.request.purpose == events::Purpose::sample)
    need_precise_loads(needs);
  Choice choice{.scope = options.scope, .run = describe_machine()};
  source::check_scope(choice.scope);
  if (options.may_borrow && (module_named || needs.hardware)) {
    choice.loan.emplace(module_named ? Loan::Need::module : Loan::Need::counters);
  }

  std::optional<std::string> why_perf = reason_for_perf(options, needs);
  try {
    if (!why_perf) open_module(options, needs, choice);
  } catch (const source::DeviceError& error) {
    if (module_named) throw;
    why_perf = error.what();
  }
  if (why_perf) open_perf(options, *why_perf, choice);

  choice.cap = cap_for(options, choice.plan);
  choice.run.scope = source::describe_scope(choice.scope);
  choice.run.missing = choice.plan.missing;
  choice.run.notes = choice.plan.notes;
  describe_records(choice.plan.events, choice.run);
  for (const std::string& note : choice.source->notes()) choice.run.notes.push_back(note);
  return choice;
}

std::vector<std::string> warnings_of(const Run& run) {
  std::vector<std::string> lines = events::describe_missing(run.missing);
  lines.insert(lines.end(), run.notes.begin(), run.notes.end());
  return lines;
}

std::string describe_choice(const Run& run) {
  return "source " + run.source + (run.source == "kmod" ? ", backend " + run.backend : "");
}

}  // namespace pmc::collect
