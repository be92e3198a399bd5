// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_rates.h"

#include "base/os/perf_event.h"

namespace pmc::source {
namespace {

constexpr Nanos kCounterLease = 500 * kMillisecond;
constexpr std::size_t kMostCounters = 256;
/// A shorter stretch may lie wholly among the interrupts.
constexpr std::uint64_t kLeastRunning = 4 * kMillisecond;

perf_event_attr counting_like(const perf_event_attr& stream) {
  perf_event_attr attributes =
      os::perf_attributes({.user = stream.exclude_user == 0, .kernel = stream.exclude_kernel == 0},
                          {.perf_type = stream.type,
                           .perf_config = stream.config,
                           .perf_config1 = stream.config1,
                           .perf_config2 = stream.config2});
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  return attributes;
}

}  // namespace

void RateWatch::watch(const Key& key, const perf_event_attr& stream, unsigned cpu, Nanos now) {
  const auto tid = static_cast<pid_t>(key.second);
  if (tid <= 0 || (watches_.size() >= kMostCounters && !watches_.contains(key))) return;
  const auto [at, is_new] = watches_.try_emplace(key);
  at->second.asked = now;
  if (is_new) at->second.counter = os::open_perf_event(counting_like(stream), tid, static_cast<int>(cpu));
}

void RateWatch::update(Nanos now) {
  std::erase_if(watches_, [now](const auto& entry) { return now - entry.second.asked > kCounterLease; });
  for (auto& [key, watch] : watches_) {
    Reading reading;
    if (!watch.counter || read(watch.counter.get(), &reading, sizeof reading) != sizeof reading) continue;
    if (reading.running < watch.last.running + kLeastRunning) continue;
    watch.rate = static_cast<double>(reading.count - watch.last.count) /
                 static_cast<double>(reading.running - watch.last.running);
    watch.last = reading;
  }
}

std::optional<double> RateWatch::rate_of(const Key& key) const {
  const auto found = watches_.find(key);
  return found == watches_.end() ? std::nullopt : found->second.rate;
}

}  // namespace pmc::source
