// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/selftest/trials.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <optional>

#include "base/os/cpus.h"
#include "base/os/file.h"
#include "collect/sampler/loan.h"
#include "collect/source/device.h"
#include "events/affinity.h"
#include "events/processor.h"
#include "pmcctl/selftest/bench.h"

namespace pmc::selftest {
namespace {

struct Method {
  std::string_view name;
  std::string_view description;
  void (*run)(const Bench&, const Way&, Trial&);
  Way way;
};

constexpr auto kMethods = std::to_array<Method>({
    {"count", "counting, as in pmcctl stat", try_counting},
    {"perf", "source perf, hardware events", try_sampling, {"perf", "auto"}},
    {"perf-clock", "source perf, cpu-clock", try_sampling, {"perf", "auto", true}},
    {"msr", "the module's msr backend", try_sampling, {"kmod", "msr"}},
    {"kernel", "the module's kernel backend", try_sampling, {"kmod", "kernel"}},
    {"timer", "the module's timer backend", try_sampling, {"kmod", "timer", true}},
    {"perf-branches", "source perf, last-branch records", try_branches, {"perf", "auto", false, true}},
    {"kernel-branches",
     "the kernel backend, last-branch records",
     try_branches,
     {"kmod", "kernel", false, true}},
    {"perf-precise", "source perf, IBS or PEBS", try_precision, {"perf", "auto"}},
    {"kernel-precise", "the kernel backend, IBS or PEBS", try_precision, {"kmod", "kernel"}},
});

std::string describe_module() {
  try {
    const pmcs_caps caps = source::Device().capabilities();
    std::string words = fmt::format("PMU kind {} version {}", caps.pmu, caps.pmu_version);
    for (const pmcs_core_caps& core : caps.cores) {
      if (core.cpus == 0) continue;
      words += fmt::format(
          "; {} CPUs with general counters {:#x} of {} bits, fixed {:#x}, firmware's {:#x} and {:#x}",
          core.cpus, core.general_mask, core.general_width, core.fixed_mask, core.firmware_general_mask,
          core.firmware_fixed_mask);
    }
    return words;
  } catch (const Error& error) {
    return error.what();
  }
}

decltype(Verdict::machine) describe_machine(const events::Processor& processor) {
  utsname names{};
  uname(&names);
  const auto setting = [](const std::string& path) {
    const std::string value = os::read_line(path);
    return value.empty() ? "unknown" : value;
  };
  return {{"pmcsample", PMCSAMPLE_VERSION},
          {"kernel", fmt::format("{} {}", &names.release[0], &names.machine[0])},
          {"cpu", processor.name()},
          {"microcode", setting("/sys/devices/system/cpu/cpu0/microcode/version")},
          {"online_cpus", os::format_cpu_list(os::online_cpus())},
          {"hypervisor", processor.virtualized() ? "yes" : "no"},
          {"root", geteuid() == 0 ? "yes" : "no"},
          {"nmi_watchdog", setting("/proc/sys/kernel/nmi_watchdog")},
          {"perf_event_paranoid", setting("/proc/sys/kernel/perf_event_paranoid")},
          {"module", describe_module()}};
}

/// A CPU of that type that we may run on. The scheduler picks it, so it tends to be an idle one.
std::optional<unsigned> pick_cpu(const events::Core& core) {
  const events::ScopedAffinity affinity(core.cpus);
  return affinity.applied() ? std::optional(static_cast<unsigned>(sched_getcpu())) : std::nullopt;
}

}  // namespace

std::vector<std::string> trial_names() {
  std::vector<std::string> names;
  names.reserve(kMethods.size());
  for (const Method& method : kMethods) names.emplace_back(method.name);
  return names;
}

Verdict run_trials(Nanos duration, const std::vector<std::string>& only) {
  const collect::Loan loan(collect::Loan::Need::module);
  const auto processor = events::this_processor();
  Verdict verdict{.machine = describe_machine(*processor)};
  for (const events::Core& core : processor->cores()) {
    std::optional<Bench> bench;
    if (const auto cpu = pick_cpu(core)) bench.emplace(*cpu, duration);
    for (const Method& method : kMethods) {
      if (!only.empty() && std::find(only.begin(), only.end(), method.name) == only.end()) continue;
      Trial trial{std::string(method.name), std::string(method.description), core.label};
      try {
        if (!bench) throw Error("this process may not run on those CPUs");
        method.run(*bench, method.way, trial);
      } catch (const Error& error) {
        trial.reason = error.what();
      }
      verdict.trials.push_back(std::move(trial));
    }
  }
  return verdict;
}

}  // namespace pmc::selftest
