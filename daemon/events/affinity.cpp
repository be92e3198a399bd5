// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/affinity.h"

#include "base/os/cpus.h"

namespace pmc::events {
namespace {

constexpr std::size_t kCpuSets = os::kMaxCpus / CPU_SETSIZE;
constexpr std::size_t kCpuSetBytes = kCpuSets * sizeof(cpu_set_t);

}  // namespace

ScopedAffinity::ScopedAffinity(const std::vector<unsigned>& cpus) {
  if (cpus.empty()) return;
  before_.resize(kCpuSets);
  std::vector<cpu_set_t> wanted(kCpuSets);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, kCpuSetBytes, wanted.data());
  applied_ = sched_getaffinity(0, kCpuSetBytes, before_.data()) == 0 &&
             sched_setaffinity(0, kCpuSetBytes, wanted.data()) == 0;
}

ScopedAffinity::~ScopedAffinity() {
  if (applied_ && !before_.empty()) sched_setaffinity(0, kCpuSetBytes, before_.data());
}

}  // namespace pmc::events
