// SPDX-License-Identifier: GPL-2.0-or-later
// The processes and threads of one moment: that of the last record applied. It reads no file.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/model/record.h"
#include "collect/process/address_space.h"
#include "collect/process/snapshot.h"

namespace pmc::process {

inline constexpr Nanos kNever = INT64_MAX;

struct Thread {
  std::string name;
  bool has_name = false;
  Nanos named_at = 0;
  Nanos ended = kNever;
  Nanos sampled_at = 0;  ///< Set by the table's user.
  /// Kept for the table's user, and dropped when a name in it changes.
  std::shared_ptr<const Task> task;
  std::uint64_t task_cgroup = 0;
  Nanos task_expires = kNever;
};

struct Process {
  std::uint32_t pid = 0;
  std::uint32_t parent = 0;
  std::string name;
  bool has_name = false;
  std::string cgroup;      ///< As last read from /proc, or inherited.
  Nanos cgroup_asked = 0;  ///< When the table's user last asked /proc for that alone.
  Nanos born = 0;          ///< Its fork or its last exec, if that was seen.
  bool complete = false;   ///< All its mappings are known.
  Nanos scanned = 0;       ///< Records before this are already part of it.
  Nanos trusted_from = 0;  ///< Before this it had other mappings, which were never seen.
  Nanos asked = 0;         ///< When the table's user last asked for a snapshot of it.
  /// Changes with `space`, and is never the same for two processes.
  std::uint64_t generation = 0;
  AddressSpace space;
  std::unordered_map<std::uint32_t, Thread> threads;
};

class ProcessTable {
 public:
  /// How long a thread is kept after its exit record, for its last samples in the kernel. Freeing a large
  /// process takes longer, so each afterlife with a sample in it earns another.
  static constexpr Nanos kAfterlife = kSecond;

  [[nodiscard]] Process* find(std::uint32_t pid);
  /// Makes an incomplete one if there is none.
  Process& at(std::uint32_t pid);

  void apply(const Fork& fork);
  void apply(const Rename& rename);
  void apply(const Exit& exit);
  void map(std::uint32_t pid, Range range);

  /// Merges in a snapshot whose mappings are `ranges`. What records have said since it began wins.
  void install(const Snapshot& snapshot, const std::vector<Range>& ranges);
  /// Forgets the threads that ended long enough before `now`, and processes with none left.
  void expire(Nanos now);
  void clear();

 private:
  struct Ending {
    Nanos time;
    std::uint32_t pid;
    std::uint32_t tid;
  };
  void start_process(const Fork& fork, Thread first);
  void end_thread(Process& process, std::uint32_t tid, Nanos time);
  void install_threads(Process& process, const Snapshot& snapshot);

  std::unordered_map<std::uint32_t, Process> processes_;
  std::deque<Ending> endings_;
  Process* recent_ = nullptr;
  std::uint64_t generations_ = 0;
};

}  // namespace pmc::process
