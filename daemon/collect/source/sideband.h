// SPDX-License-Identifier: GPL-2.0-or-later
// Mappings, thread names, forks and exits, from a software event that counts nothing.
#pragma once

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "base/model/record.h"
#include "base/os/cgroups.h"
#include "collect/source/perf_ring.h"

namespace pmc::source {

/// The pid that stands for every thread on a CPU.
inline constexpr pid_t kEveryThread = -1;

class Sideband {
 public:
  /// What it tells of: CPUs that come online; also forks and exits; also names, mappings and cgroups.
  enum class Detail : std::uint8_t { cpus, tasks, code };

  /// An eager one wakes its reader for every record.
  explicit Sideband(Detail detail = Detail::code, bool eager = false);

  /// Makes its rings now, so that other rings do not take all the memory that may be locked.
  void reserve(bool whole_machine);
  /// Follows everything on every CPU. Throws Error.
  void follow_machine();
  /// Follows a thread and all that it starts. Returns false if it has ended. Throws Error.
  bool follow_thread(pid_t tid, bool from_exec);

  /// The ID of a cgroup in one of perf's records, as model/record.h has it.
  [[nodiscard]] std::uint64_t cgroup_id(std::uint64_t from_perf) const {
    return from_perf != 0 && cgroup_v1_ ? from_perf | kV1Cgroup : from_perf;
  }

  void wake(os::Poller& poller);
  /// Returns the CPUs that have come online since the last call, or gone and come back. The kernel
  /// ends a CPU's events when it goes offline, so the caller's must be opened again too.
  std::vector<unsigned> drain(std::vector<Record>& records);

 private:
  /// Some kinds of record, with their own events and rings. A full ring costs no record of another kind.
  struct Feed {
    SidebandLoss kinds;  ///< Those that it carries, and so may lose.
    PerfRings rings;
    std::map<std::pair<pid_t, unsigned>, os::Fd> events;
    std::map<unsigned, Nanos> last_heard;
  };

  bool open_events(pid_t tid, unsigned cpu, bool from_exec);
  void drain(Feed& feed, std::vector<Record>& records);
  bool heard_of_hotplug();
  std::vector<unsigned> revive_cpus();

  Detail detail_;
  bool eager_;
  std::deque<Feed> feeds_;
  bool whole_machine_ = false;
  bool cgroup_v1_ = os::perf_uses_cgroup_v1();
  os::Fd hotplug_news_;
  Nanos last_checked_ = 0;  ///< On CLOCK_BOOTTIME, which goes on through a suspend.
  Nanos last_drained_ = 0;
};

}  // namespace pmc::source
