// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps the process table true to the stream of records, and mends it from /proc where they fail.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "collect/naming/file_images.h"
#include "collect/naming/jit_images.h"
#include "collect/naming/rescans.h"
#include "collect/naming/script_names.h"
#include "collect/runtimes/runtime_processes.h"

namespace pmc::collect {

/// What the kernel reports for a thread that has already given up its IDs.
inline constexpr std::uint32_t kReleasedId = UINT32_MAX;

/// When records are lost, nobody knows whose they were. So each process that is sampled afterwards is read
/// from /proc, and its samples are held back until that has shown what still holds.
/// For the counting thread only.
class ProcessWatch {
 public:
  /// Whether a file is to be opened only when it is sampled, and not as it is mapped.
  using Thrift = std::function<bool(bool is_new)>;

  ProcessWatch(FileImages& files, JitImages& jit, RuntimeProcesses& runtimes, Thrift thrift = {});

  /// Reads these processes from /proc, for at most two seconds. The rest are read when they are sampled.
  void scan(const std::vector<std::uint32_t>& pids);

  void notice(const Mapping& mapping);
  void notice(const Rename& rename);
  void notice(const Fork& fork);
  void notice(const DroppedMappings& dropped);
  void notice(const SidebandLoss& loss);
  /// Sees a batch whose other records have been noticed, as have all that are older than `complete`. Returns
  /// the time up to which records may be applied. Those from `unread` on are held back too, within the same
  /// bounds.
  Nanos look_ahead(const std::vector<Record>& records, Nanos complete, Nanos unread = INT64_MAX);

  void apply(const Mapping& mapping);
  void apply(const Rename& rename);
  void apply(const Fork& fork);
  void apply(const Exit& exit);
  void apply(const DroppedMappings& dropped);
  void apply(const SidebandLoss& loss) { table_.apply(loss); }
  void advance(Nanos released);

  /// Whether the process may have been another program at `time` than the table says.
  [[nodiscard]] bool is_stale(const process::Process& process, Nanos time) const {
    return time < process.trusted_from || process.checked < table_.lost().programs;
  }
  /// The process, unless it is unknown or stale.
  process::Process* trusted(std::uint32_t pid, Nanos time);
  /// Asks for a snapshot of a process whose code at `address` is unknown.
  void rescan(process::Process& process, const Sample& sample, std::uint64_t address);
  /// Asks for a snapshot with the sample's thread.
  void rescan_names(const Sample& sample) { rescans_.ask({sample.pid, sample.tid}); }
  /// Gives an image to a range whose file was not opened when it was mapped.
  void open(process::Range& range, const Sample& sample);
  process::ProcessTable& table() { return table_; }
  [[nodiscard]] std::vector<std::uint32_t> ancestors_of(const process::Process& process);

 private:
  using MappingId = std::tuple<Nanos, std::uint32_t, std::uint64_t>;
  using OpenedFiles = std::map<std::shared_ptr<const process::FileName>, std::shared_ptr<Image>>;
  /// What has been noticed of a process, and may not have been applied.
  struct Upcoming {
    Nanos birth = 0;           ///< Its last fork, exec or vdso, until that is applied.
    std::uint32_t parent = 0;  ///< Of that fork.
    Nanos executed = 0;
    Nanos mapped = 0;
    Nanos renamed = 0;
    Nanos thread_started = 0;
    std::vector<process::Snapshot> snapshots;  ///< They show what `birth` begins, and wait for it.
  };

  struct HeldBatch {
    Nanos came;
    Nanos complete;
    std::size_t bytes;
  };

  /// A range without an image, and whether its file is new to the table.
  std::pair<process::Range, bool> range_of(const Mapping& mapping);
  std::shared_ptr<Image> open_early(const Mapping& mapping, bool fresh, bool is_new);
  void install(process::Snapshot snapshot, OpenedFiles& opened);
  void install_arrived();
  void note_earlier_fork(const process::Snapshot& snapshot);
  const process::Range* file_under(const Mapping& mapping);
  Mapping as_original(Mapping mapping);
  Nanos hold(Nanos complete, std::size_t bytes, Nanos unread);
  void pass_birth(std::uint32_t pid, Nanos time);
  void pass_vdso(std::uint32_t pid, Nanos time);
  void distrust_before(std::uint32_t pid, Nanos time);
  [[nodiscard]] std::optional<Rescans::Need> need_of(const Sample& sample);

  FileImages& files_;
  JitImages& jit_;
  RuntimeProcesses& runtimes_;
  Thrift thrift_;
  process::ProcessTable table_;
  std::map<MappingId, process::Range> noticed_;  ///< Those whose files are being opened.
  std::unordered_map<std::uint32_t, Upcoming> upcoming_;
  process::LostUntil lost_;  ///< As far as has been noticed.
  bool has_gaps_ = false;    ///< Records have not told everything, so samples are looked at ahead.
  Nanos noticed_until_ = 0;
  Nanos released_ = 0;
  std::deque<HeldBatch> held_;
  std::size_t held_bytes_ = 0;
  process::Quota early_openings_;
  Nanos openings_renewed_ = 0;
  /// During scan(): for each start of a program, a process that has it there.
  std::optional<std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t>> relatives_;
  Rescans rescans_;
  ScriptNames scripts_;
};

}  // namespace pmc::collect
