// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/kernel_features.h"

#include <sys/syscall.h>

#include <array>
#include <bitset>
#include <cerrno>
#include <climits>

#include "base/os/perf_event.h"

namespace pmc::os {
namespace {

/// The kernel checks an event's attributes before its leader. So a leader that does not exist gets the answer
/// without the cost of an event. A kernel that forbids perf altogether is taken to have everything.
template <typename Change>
bool perf_takes(Change change) {
  perf_event_attr attributes = dummy_attributes();
  change(attributes);
  return open_perf_event(attributes, 0, -1, INT_MAX) || (errno != EINVAL && errno != E2BIG);
}

/// Zeros are wrong arguments, unless the call is unknown to the kernel or to a container's filter.
bool knows_call(long number) {
  return syscall(number, 0, 0, 0, 0) < 0 && errno == EINVAL;
}

struct Probe {
  Feature feature;
  const char* name;
  const char* effect;
  bool (*works)();
};

constexpr std::array kProbes{
    Probe{Feature::lost_counts, "PERF_FORMAT_LOST",
          "lost samples are counted for each CPU, and shared among its events in proportion",
          [] { return perf_takes([](auto& event) { event.read_format = PERF_FORMAT_LOST; }); }},
    Probe{Feature::sampled_cgroups, "PERF_SAMPLE_CGROUP",
          "cgroups are read from /proc, so a process that has just moved counts in its old one",
          [] { return perf_takes([](auto& event) { event.sample_type = PERF_SAMPLE_CGROUP; }); }},
    Probe{Feature::cgroup_records, "PERF_RECORD_CGROUP", "a cgroup that is gone at once may have no name",
          [] { return perf_takes([](auto& event) { event.cgroup = 1; }); }},
    Probe{Feature::ksymbol_records, "PERF_RECORD_KSYMBOL", "a BPF program that is gone at once has no name",
          [] { return perf_takes([](auto& event) { event.ksymbol = 1; }); }},
    Probe{Feature::weight_struct, "PERF_SAMPLE_WEIGHT_STRUCT", "loads are timed by the older field",
          [] { return perf_takes([](auto& event) { event.sample_type = PERF_SAMPLE_WEIGHT_STRUCT; }); }},
    Probe{Feature::pidfd, "pidfd_open", "a thread watches for the end of each process",
          [] { return knows_call(SYS_pidfd_open); }},
    Probe{Feature::openat2, "openat2", "paths are opened a folder at a time",
          [] { return knows_call(SYS_openat2); }},
};

}  // namespace

bool kernel_has(Feature feature) {
  static const auto kFound = [] {
    std::bitset<kProbes.size()> found;
    for (const Probe& probe : kProbes) found.set(static_cast<std::size_t>(probe.feature), probe.works());
    return found;
  }();
  return kFound.test(static_cast<std::size_t>(feature));
}

std::vector<MissingFeature> missing_kernel_features() {
  std::vector<MissingFeature> missing;
  for (const Probe& probe : kProbes) {
    if (!kernel_has(probe.feature)) missing.push_back({probe.name, probe.effect});
  }
  return missing;
}

}  // namespace pmc::os
