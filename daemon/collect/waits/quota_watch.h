// SPDX-License-Identifier: GPL-2.0-or-later
// Follows the cgroups with a CPU quota whose threads wait for a CPU, in either version of cgroups.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "base/model/basics.h"
#include "base/os/cgroups.h"

namespace pmc::waits {

/// What one such cgroup has been through.
struct QuotaUse {
  Nanos stopped = 0;  ///< Its queues' time, summed over CPUs.
  Nanos granted = 0;  ///< The CPU time that it had in the periods in which it was stopped.
};

/// How long its threads were throttled. They were ready for `ready` in all, and that on `cpus` CPUs.
Nanos throttled_time(const QuotaUse& use, Nanos ready, std::size_t threads, std::size_t cpus);

/// A cgroup may go with its last process, so its figures are to be read this often while that lives.
inline constexpr Nanos kPollQuotasEvery = 100 * kMillisecond;

/// One thread looks up and polls, which may block. Another may ask for shares meanwhile.
class QuotaWatch : NonCopyable {
 public:
  /// Notes what cgroups have been through before sampling.
  QuotaWatch();

  void look_up(std::uint32_t pid, std::uint32_t tid);
  /// It takes at most a twentieth of the time, however often it is called.
  void poll();

  struct Ready {
    Nanos time = 0;
    std::set<std::uint32_t> cpus;
  };
  /// For a window that ends at `end`: the share of each thread's ready time that was throttled, if any was.
  std::map<std::uint32_t, double> shares(const std::map<std::uint32_t, Ready>& ready, Nanos end);

 private:
  /// As cpu.stat has them.
  struct Totals {
    Nanos stopped = 0;
    std::int64_t periods = 0;
  };
  struct Reading {
    Nanos time = 0;
    Totals totals;
    Nanos quota = 0;
  };
  struct Group {
    Nanos seen = 0;  ///< When one of its threads was last looked up.
    std::deque<Reading> readings;
    Totals spent;
    Nanos stopped_before = 0;

    QuotaUse take(Nanos time, Nanos most);
  };
  struct Thread {
    Nanos seen = 0;
    std::vector<std::shared_ptr<Group>> groups;  ///< Its cgroup and those above, as far as they have quotas.
  };

  static Totals read_totals(const std::string& folder);
  /// For each period; 0 if there is none.
  [[nodiscard]] Nanos quota_of(const std::string& folder) const;
  [[nodiscard]] std::vector<std::string> limited_folders(std::string path) const;

  const bool is_v1_ = !os::find_cgroup_mount("cpu").folder.empty();
  const os::CgroupMount mount_ = os::find_cgroup_mount(is_v1_ ? "cpu" : os::kCgroupV2);
  Nanos next_poll_ = 0;
  std::mutex mutex_;
  std::map<std::string, Totals> unwatched_;  ///< The last totals of other cgroups, by folder.
  std::map<std::string, std::shared_ptr<Group>> groups_;
  std::map<std::uint32_t, Thread> threads_;
};

}  // namespace pmc::waits
