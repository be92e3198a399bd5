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
#include "collect/process/quota.h"
#include "collect/process/script.h"
#include "collect/process/snapshot.h"

namespace pmc::process {

inline constexpr Nanos kNever = INT64_MAX;

/// For each kind of side-band record, the end of the last stretch in which some were lost.
struct LostUntil {
  Nanos tasks = 0;
  Nanos names = 0;
  Nanos mappings = 0;
  /// A process that was last checked before this may have become another program unseen.
  Nanos programs = 0;

  void add(const SidebandLoss& loss);
  [[nodiscard]] Nanos thread_names() const { return std::max(tasks, names); }
  [[nodiscard]] Nanos code() const { return std::max(mappings, programs); }
};

struct Thread {
  std::string name;
  bool has_name = false;
  std::uint32_t task_renames = 0;  ///< Its process's `renames` when `task` was made.
  Nanos named_at = 0;
  Nanos ended = kNever;
  Nanos sampled_at = 0;  ///< Set by the table's user.
  /// Kept for the table's user, and dropped when the thread's name changes.
  std::shared_ptr<const Task> task;
  std::uint64_t task_cgroup = 0;
  Nanos task_expires = kNever;
};

struct Process {
  std::uint32_t pid = 0;
  std::uint32_t parent = 0;
  std::optional<std::uint32_t> user;  ///< Looked up only when the table is full.
  std::string name;
  std::shared_ptr<const Script> script;  ///< Null unless it is an interpreter. Its children share it.
  bool has_name = false;
  bool complete = false;      ///< All its mappings are known, unless records were lost after `checked`.
  bool loading = false;       ///< The kernel is mapping its program. The vdso comes last.
  std::uint32_t renames = 0;  ///< Counts the changes to `name`.
  std::string cgroup;         ///< As last read from /proc, or inherited.
  Nanos cgroup_read = 0;      ///< When that was.
  Nanos cgroup_asked = 0;     ///< When the table's user last asked /proc for that alone.
  Nanos born = 0;             ///< Its fork or its last exec, if that was seen.
  Nanos active = 0;           ///< When it was born, or last forked.
  Nanos checked = 0;          ///< Records that were lost before this have left nothing wrong in it.
  Nanos mappings_lost = 0;    ///< The table's LostUntil::mappings when it was last looked up for a sample.
  Nanos scanned = 0;          ///< Records before this are already part of it.
  Nanos trusted_from = 0;     ///< Before this it had other mappings, which were never seen.
  Nanos asked = 0;            ///< When the table's user last asked for a snapshot of it.
  /// Changes with `space`, and is never the same for two processes.
  std::uint64_t generation = 0;
  AddressSpace space;
  std::unordered_map<std::uint32_t, Thread> threads;

  /// Whether one of its ranges is what lay at that place at `time`.
  [[nodiscard]] bool is_sure_of(const Range& range, Nanos time) const {
    return time >= range.since && (range.since >= mappings_lost || range.permanent ||
                                   (range.unsettled == 0 && checked >= mappings_lost));
  }
  /// A cheap copy, in which addresses can be located later as they would be now.
  [[nodiscard]] Process without_threads() const;
};

/// What the records say that have been drained and not yet applied. A snapshot is as far ahead as they are.
struct Foresight {
  LostUntil lost;
  Nanos mapped = 0;   ///< The last time at which the process mapped something.
  Nanos renamed = 0;  ///< The last time at which one of its threads is yet to be renamed.
};

/// Everything in it can be read from /proc again while the process lives. So when it is full, it forgets the
/// largest processes of the user who takes most.
class ProcessTable {
 public:
  /// How long a thread is kept after its exit record, for its last samples in the kernel. Freeing a large
  /// process takes longer, so each afterlife with a sample in it earns another.
  static constexpr Nanos kAfterlife = kSecond;
  static constexpr std::size_t kMostBytes = 10U << 20U;
  /// About what an image takes, beside its file's path.
  static constexpr std::size_t kImageBytes = 640;

  struct Options {
    std::size_t most_bytes = kMostBytes;
    UserOf user_of = os::user_of;
    /// May put an image that many ranges share in the place of a range's own.
    std::function<void(std::shared_ptr<Image>&)> share_image = [](std::shared_ptr<Image>& /*image*/) {};
  };
  explicit ProcessTable(Options options) : options_(std::move(options)) {}

  [[nodiscard]] Process* find(std::uint32_t pid);
  /// Makes an incomplete one if there is none.
  Process& at(std::uint32_t pid);
  /// The shared name of a mapping's file, and whether it is new to the table.
  std::pair<std::shared_ptr<const FileName>, bool> file_of(const Mapping& mapping);

  void apply(const Fork& fork);
  void apply(const Rename& rename);
  void apply(const Exit& exit);
  void apply(const DroppedMappings& dropped);
  void apply(const SidebandLoss& loss) { lost_.add(loss); }
  void map(std::uint32_t pid, Range range);
  [[nodiscard]] const LostUntil& lost() const { return lost_; }

  /// Merges in a snapshot whose mappings are `ranges`. It may be ahead of the records: what it confirms then
  /// holds from now on, and what only it knows holds from the last moment at which that could have changed.
  /// `open` is called for each range that is new.
  void install(const Snapshot& snapshot, const std::vector<Range>& ranges, const Foresight& foresight,
               const std::function<void(Range&)>& open);
  /// Has a process begin with another's ranges, as far as they are among its own, so that the two share them.
  void share_ranges(std::uint32_t pid, std::uint32_t donor, const std::vector<Range>& ranges);
  /// Forgets the threads that ended long enough before `now`, and processes with none left.
  void expire(Nanos now);

  /// The table's user has added about so much to a process.
  void grow(std::size_t bytes) { bytes_ += bytes; }
  /// Keeps it within its bytes. Pointers into it do not outlast this.
  void make_room(Nanos now) {
    if (bytes_ > options_.most_bytes) shrink(now);
  }
  /// Whether it has ever had to forget something.
  [[nodiscard]] bool has_forgotten() const { return has_forgotten_; }

 private:
  /// What a container's node and the allocator add to an entry.
  static constexpr std::size_t kNodeBytes = 32;

  struct Ending {
    Nanos time;
    std::uint32_t pid;
    std::uint32_t tid;
  };
  struct Holding {
    Process* process;
    std::size_t bytes;
    Nanos sampled = 0;
  };
  void start_process(const Fork& fork, Thread first);
  void name_thread(Process& process, std::uint32_t tid, const std::string& name, Nanos time);
  void end_thread(Process& process, std::uint32_t tid, Nanos time);
  void forget_program(Process& process, Nanos time);
  void note_vdso(Process& process, Nanos time);
  void erase(std::uint32_t pid);

  // In install_snapshot.cpp.
  void install_threads(Process& process, const Snapshot& snapshot, const Foresight& foresight);

  // In table_budget.cpp.
  void shrink(Nanos now);
  std::vector<Holding> measure();
  Holding weigh(Process& process);
  std::uint32_t user_of(Process& process);
  std::size_t take_from(const Holding& holding, Nanos now);

  Options options_;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::unordered_multimap<std::uint64_t, std::shared_ptr<const FileName>> files_;  ///< By a hash of each.
  std::deque<Ending> endings_;
  Process* recent_ = nullptr;
  std::uint64_t generations_ = 0;
  LostUntil lost_;
  std::size_t bytes_ = 0;  ///< As last measured, and all that has been added since.
  std::uint64_t census_ = 0;
  bool has_forgotten_ = false;
};

}  // namespace pmc::process
