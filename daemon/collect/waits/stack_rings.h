// SPDX-License-Identifier: GPL-2.0-or-later
// A software event of perf's whose samples carry the stacks of waits, with rings of its own.
#pragma once

#include "collect/source/perf_ring.h"
#include "collect/source/source.h"

namespace pmc::waits {

class StackRings {
 public:
  /// `config` is a PERF_COUNT_SW_ number, and `fields` are more PERF_SAMPLE_ bits. Throws Error.
  StackRings(const source::Settings& settings, std::uint64_t config, std::uint64_t fields);

  /// Opens another event as that one is, for a thread or for kEveryThread and in the scope's cgroup. Returns
  /// no descriptor if the thread has ended, or the CPU is offline. Throws Error.
  [[nodiscard]] os::Fd open_in_scope(const perf_event_attr& attributes, pid_t tid, unsigned cpu) const;
  /// Likewise the event itself, which is disabled.
  os::Fd open(pid_t tid, unsigned cpu);

  void wake(os::Poller& poller) { rings_.wake(poller); }
  /// Tells the samples of a BPF program's frames, each of which comes just before the sample that it is for.
  using IsFrames = std::function<bool(unsigned cpu, std::uint64_t id)>;
  void drain(const IsFrames& is_frames, const std::function<void(Sample&, ByteSpan raw)>& take);
  [[nodiscard]] bool names_v1_cgroups() const { return cgroup_v1_; }

 private:
  source::PerfRings rings_;
  os::Fd cgroup_;
  bool cgroup_v1_;
  perf_event_attr attributes_{};
  std::map<unsigned, RuntimeStack> frames_;  ///< By CPU.
};

}  // namespace pmc::waits
