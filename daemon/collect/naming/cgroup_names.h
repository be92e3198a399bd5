// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/model/record.h"
#include "base/os/cgroups.h"
#include "code/worker/client.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/recent.h"

namespace pmc::collect {

/// The paths of cgroups and the names of their containers. Any thread may call; only wait() waits.
class CgroupNames : public std::enable_shared_from_this<CgroupNames> {
 public:
  static constexpr Nanos kLongestHold = 250 * kMillisecond;

  /// Reads the hierarchy, on the caller's thread.
  void scan();
  void add(const NewCgroup& cgroup);
  /// If it is unknown, it is soon looked for through `tid`, a thread that is in it, and in the hierarchy.
  std::optional<std::string> path_of(std::uint64_t id, std::uint32_t tid);
  /// Soon reads a process's cgroup from /proc, for samples that do not tell it.
  void read_soon(std::uint32_t pid);
  /// The same for a process that started a program at `time`, and may have been moved just before.
  void read_after_exec(std::uint32_t pid, Nanos time);
  /// The earliest such time whose reading is still to come, unless that is overdue; else INT64_MAX.
  Nanos oldest_unread();
  /// The process's cgroup as it was last read, if that was at or after `since`.
  std::optional<std::string> path_of_process(std::uint32_t pid, Nanos since);
  /// The best name known by now. If a runtime may have a better one, it is soon asked.
  std::string container_of(const std::string& path);

  void supervise() { io_pool_.supervise(); }
  void wait(Nanos limit) { io_pool_.wait(limit); }
  void stop() {
    workers_.cancel();
    io_pool_.stop();
  }

 private:
  struct Container {
    std::optional<std::string> name;
    Nanos asked = 0;
  };
  struct Membership {
    std::string path;
    Nanos read = 0;
  };
  static constexpr std::size_t kGenerationBytes = 256U << 10U;
  using Paths = Recent<std::uint64_t, std::string>;

  /// Called with the mutex held.
  void scan_soon();
  void read_membership(std::uint32_t pid);

  IoPool io_pool_;
  code::WorkerClient workers_;
  std::mutex mutex_;
  os::CgroupPaths paths_;
  /// Announced by records, and perhaps gone already. Long paths are apart, so that they push out no others.
  Paths announced_{kGenerationBytes};
  Paths announced_long_{kGenerationBytes};
  /// No flood of new cgroups pushes these out. An empty path is being looked for.
  Paths sampled_{kGenerationBytes};
  Nanos next_scan_ = 0;
  std::multimap<Nanos, Nanos> unread_;  ///< By the time of each exec: when its reading is overdue.
  Recent<std::uint32_t, Membership> members_{kGenerationBytes};
  Recent<std::string, Container> containers_{2 * kGenerationBytes};
};

}  // namespace pmc::collect
