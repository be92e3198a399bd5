// SPDX-License-Identifier: GPL-2.0-or-later
#include <sched.h>
#include <sys/ioctl.h>

#include <atomic>
#include <cerrno>

#include "base/os/clock.h"
#include "base/os/perf_event.h"
#include "base/os/perf_records.h"
#include "base/os/shared_map.h"
#include "events/affinity.h"
#include "events/probe.h"

namespace pmc::events {
namespace {

/// Precision and branches are only for events that sample.
perf_event_attr trial_attributes(const Event& event, const Encoding& encoding) {
  constexpr std::uint64_t kLongPeriod = 1U << 30U;
  perf_event_attr attributes = os::perf_attributes(event, encoding);
  if (event.branches || encoding.precision != Encoding::Precision::none)
    attributes.sample_period = kLongPeriod;
  if (event.branches) os::ask_for_branches(attributes);
  os::ask_for_precision(attributes, encoding);
  attributes.sample_type &= ~std::uint64_t{PERF_SAMPLE_DATA_SRC};  // That alone may take a leader.
  return attributes;
}

/// Spins in user mode until the ring holds a record. A working PMU takes well under a millisecond.
bool spin_for_sample(perf_event_mmap_page& ring) {
  constexpr Nanos kPatience = 100 * kMillisecond;
  constexpr int kLooksPerClockRead = 10'000;
  const Nanos end = os::read_clock(CLOCK_THREAD_CPUTIME_ID) + kPatience;
  while (os::read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int look = 0; look < kLooksPerClockRead; ++look) {
      if (std::atomic_ref(ring.data_head).load(std::memory_order_relaxed) != 0) return true;
    }
  }
  return false;
}

class PerfProbe : public Probe {
 public:
  int try_open(const Event& event, const Encoding& encoding) override {
    perf_event_attr attributes = trial_attributes(event, encoding);
    attributes.disabled = 1;
    const bool ibs = encoding.precision == Encoding::Precision::ibs;
    os::Fd opened =
        ibs ? os::open_perf_event(attributes, -1, sched_getcpu()) : os::open_perf_event(attributes, 0, -1);
    if (!opened) return errno;
    if (!event.software && !ibs) keeper_ = std::move(opened);
    return 0;
  }

  // The kernel checks a group against an empty PMU, so opening one proves too little. A pinned
  // group must also get onto the counters that the NMI watchdog and other pinned events leave;
  // if it cannot, it reads as an empty file.
  bool fit(const std::vector<Encoding>& encodings) override {
    const ScopedAffinity affinity(encodings.front().cpus);
    std::vector<os::Fd> group;
    for (const Encoding& encoding : encodings) {
      perf_event_attr attributes = trial_attributes({.kernel = false}, encoding);
      attributes.pinned = attributes.disabled = group.empty() ? 1 : 0;
      group.push_back(os::open_perf_event(attributes, 0, -1, group.empty() ? -1 : group.front().get()));
      if (!group.back()) return false;
    }
    if (!affinity.applied()) return true;
    std::uint64_t count = 0;
    return ioctl(group.front().get(), PERF_EVENT_IOC_ENABLE, 0) == 0 &&
           read(group.front().get(), &count, sizeof count) == sizeof count;
  }

  // A trial that cannot be made, for want of a counter or of locked memory, shows nothing.
  bool drops_overflows(const Encoding& cycles) override {
    constexpr std::uint64_t kTrialPeriod = 100'000;
    const ScopedAffinity affinity(cycles.cpus);
    perf_event_attr attributes = os::perf_attributes({.kernel = false}, cycles);
    attributes.sample_period = kTrialPeriod;
    attributes.pinned = attributes.disabled = 1;
    const os::Fd event = os::open_perf_event(attributes, 0, -1);
    if (!event || !affinity.applied()) return false;
    const os::SharedMap ring(event.get(), 2 * static_cast<std::size_t>(getpagesize()), 0);
    if (!ring || ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) != 0) return false;
    std::uint64_t count = 0;
    return !spin_for_sample(*reinterpret_cast<perf_event_mmap_page*>(ring.data())) &&
           read(event.get(), &count, sizeof count) == sizeof count;
  }

  std::uint32_t highest_sample_rate() override { return os::highest_sample_rate(); }

 private:
  /// While one hardware event exists, the kernel does not set up and tear down the PMU for each.
  os::Fd keeper_;
};

}  // namespace

std::unique_ptr<Probe> make_perf_probe() {
  return std::make_unique<PerfProbe>();
}

}  // namespace pmc::events
