// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_shortfall.h"

#include <algorithm>

#include "base/os/clock.h"

namespace pmc::source {
namespace {

/// A clock counts in both modes, whichever it samples. That is the total that users expect of it
/// when the kernel keeps them out of kernel mode, and not when they have asked for one mode.
std::uint64_t exact_total(const Event& event, std::uint64_t counted,
                          const std::optional<os::CpuUsage>& usage) {
  if (event.unit != Unit::nanoseconds) return counted;
  const os::CpuUsage used = usage.value_or(os::CpuUsage{});
  if (event.name.ends_with(":u")) return static_cast<std::uint64_t>(used.user);
  if (event.name.ends_with(":k")) return static_cast<std::uint64_t>(used.kernel);
  return std::max(counted, static_cast<std::uint64_t>(used.both()));
}

}  // namespace

Shortfall::Shortfall(const std::vector<Event>& events, unsigned cpus)
    : cpus_(cpus), started_(os::monotonic_now()) {
  for (const Event& event : events) event_states_.push_back({event, 0, event.period});
}

void Shortfall::add(const Sample& sample) {
  EventState& state = event_states_.at(sample.event);
  state.accounted += sample.weight;
  state.last_weight = sample.weight;
}

void Shortfall::report_counters(Nanos time, const Totals& totals, bool last, std::vector<Record>& records) {
  for (std::size_t index = 0; index < event_states_.size(); ++index) {
    EventState& state = event_states_[index];
    const std::uint64_t total = exact_total(state.event, totals.counted.at(index), totals.usage);
    // The periods that are under way may yet end in samples.
    const std::uint64_t covered = state.accounted + (last ? 0 : state.last_weight * cpus_);
    if (!state.event.sampled || total <= covered) continue;
    records.emplace_back(Unsampled{time, static_cast<std::uint16_t>(index), total - covered});
    state.accounted += total - covered;
  }
  if (!last || !totals.usage) return;
  // A task's last moments are out of reach too, and its first are before the exec.
  const Nanos hidden = totals.usage->both() - totals.followed;
  const bool much = hidden > std::max(totals.followed, os::kUsageResolution);
  if (!much && !os::followed_only_to_exec(totals.followed, totals.usage->both())) return;
  records.emplace_back(Disturbance{time, std::max(time - hidden, started_), time,
                                   "setuid or setgid programs ran, or tasks were ending; only root's "
                                   "record can sample those"});
}

}  // namespace pmc::source
