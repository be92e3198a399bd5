// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_switches.h"

#include <array>

#include "base/os/perf_event.h"
#include "collect/source/perf_decode.h"
#include "collect/source/sideband.h"

namespace pmc::source {
namespace {

constexpr Nanos kWatchLease = 2 * kSecond;
constexpr std::size_t kMostWatches = 1024;

}  // namespace

ContextSwitch decode_switch(const perf_event_header& header, ByteCursor fields) {
  if (header.type == PERF_RECORD_SWITCH_CPU_WIDE) fields.take<std::uint64_t>();  // The other thread.
  const auto [pid, tid] = fields.take<std::array<std::uint32_t, 2>>();
  return {fields.take<Nanos>(), (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0, tid, pid};
}

bool SwitchWatch::renew(unsigned cpu, pid_t tid, Nanos now) {
  if (watches_.size() >= kMostWatches && !watches_.contains({cpu, tid})) return false;
  // One that fails to open keeps its entry, so that it is not tried again for every throttle.
  const auto [at, is_new] = watches_.try_emplace({cpu, tid});
  Watch& watch = at->second;
  watch.asked = now;
  if (is_new) {
    perf_event_attr attributes = os::dummy_attributes();
    use_monotonic_clock(attributes);
    attributes.sample_type = kSidebandFields;
    attributes.sample_id_all = attributes.context_switch = 1;
    watch.event = os::open_perf_event(attributes, cgroup_ ? cgroup_.get() : tid, static_cast<int>(cpu), -1,
                                      cgroup_ ? PERF_FLAG_PID_CGROUP : 0);
    if (watch.event) rings_.connect(watch.event.get(), cpu);
  }
  return static_cast<bool>(watch.event);
}

void SwitchWatch::watch(unsigned cpu, pid_t tid, Nanos now) {
  if (!renew(cpu, kEveryThread, now) && tid > 0 && !cgroup_) renew(cpu, tid, now);
}

void SwitchWatch::expire(Nanos now) {
  std::erase_if(watches_, [now](const auto& entry) { return now - entry.second.asked > kWatchLease; });
}

}  // namespace pmc::source
