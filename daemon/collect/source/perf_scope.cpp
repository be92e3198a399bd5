// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_scope.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/model/error.h"
#include "base/os/cpus.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"
#include "collect/source/perf_streams.h"

namespace pmc::source {
namespace {

/// For the store, the rings' owners aside, and the files that are being named.
constexpr std::size_t kLeastSpareFiles = 64;

/// The kernel gives a ring to an inherited event only if it is bound to one CPU. So a thread takes a
/// descriptor on each CPU for the side band, and one for each event and rate.
std::size_t descriptors_per_thread(const Settings& settings, const std::vector<unsigned>& cpus) {
  std::size_t per_cpu = 0;
  for (const Event& event : settings.events) {
    per_cpu += first_steps(settings, event).size() *
               (std::ranges::any_of(event.encodings, &Encoding::leader_config) ? 2 : 1);
  }
  const auto sampled = std::ranges::count_if(cpus, [&](unsigned cpu) { return settings.scope.has_cpu(cpu); });
  return cpus.size() + per_cpu * static_cast<std::size_t>(sampled);
}

}  // namespace

bool samples_whole_cpus(const Settings& settings) {
  const std::size_t limit = os::allow_many_files();
  const Scope& scope = settings.scope;
  // IBS cannot follow a thread on every kernel.
  const auto is_ibs = [](const Event& event) { return event.precision() == Encoding::Precision::ibs; };
  if (scope.whole_machine() || std::ranges::any_of(settings.events, is_ibs)) return true;
  // In a trace, a CPU's counters would hold the events of other processes too.
  if (!settings.counter_values && os::may_count_whole_machine()) return true;

  std::size_t threads = 0;
  for (const std::uint32_t pid : scope.pids) threads += os::threads_of(pid).size();
  const std::vector<unsigned> cpus = os::present_cpus();
  const std::size_t needed = threads * descriptors_per_thread(settings, cpus);
  const std::size_t in_all = needed + 2 * cpus.size() + kLeastSpareFiles;
  if (threads <= 1 || in_all <= limit) return false;
  throw Error(fmt::format("following {} threads on {} CPUs takes {} open files, and the limit is {}", threads,
                          cpus.size(), in_all, limit),
              settings.counter_values ? "raise ulimit -Hn, or choose fewer events or CPUs"
                                      : "run as root, raise ulimit -Hn, or choose fewer events or CPUs");
}

}  // namespace pmc::source
