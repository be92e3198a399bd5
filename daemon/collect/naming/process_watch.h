// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps the process table true to the stream of records, and mends it from /proc where they fail.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "collect/naming/file_images.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/jit_images.h"
#include "collect/process/process_table.h"

namespace pmc::collect {

/// For the counting thread only.
class ProcessWatch {
 public:
  ProcessWatch(FileImages& files, JitImages& jit);

  /// Reads these processes from /proc, on the caller's thread.
  void scan(const std::vector<std::uint32_t>& pids);

  void notice(const Mapping& mapping);
  void notice(const Rename& rename);
  void apply(const Mapping& mapping);
  void apply(const Rename& rename);
  void apply(const Fork& fork);
  void apply(const Exit& exit);
  void apply(const SidebandLoss& loss);
  void advance(Nanos released);

  /// The process, if what is known of its memory holds at `time`.
  process::Process* trusted(std::uint32_t pid, Nanos time);
  /// Asks for a snapshot of a process of which something is unknown.
  void rescan(process::Process& process, Nanos time);
  process::ProcessTable& table() { return table_; }
  /// Whether side-band records of that time may be missing.
  [[nodiscard]] bool is_blind(Nanos time) const { return time < blind_until_; }
  [[nodiscard]] std::vector<std::uint32_t> ancestors_of(const process::Process& process);

 private:
  struct SnapshotQueue;
  using MappingId = std::tuple<Nanos, std::uint32_t, std::uint64_t>;
  /// Device, inode and path.
  using OpenedFiles = std::map<std::tuple<std::uint64_t, std::uint64_t, std::string>, std::shared_ptr<Image>>;

  std::shared_ptr<Image> image_for(const Mapping& mapping, bool fresh);
  void install(const process::Snapshot& snapshot, OpenedFiles& opened);
  void distrust_before(std::uint32_t pid, Nanos time);

  FileImages& files_;
  JitImages& jit_;
  process::ProcessTable table_;
  std::map<MappingId, std::shared_ptr<Image>> noticed_;
  Nanos blind_until_ = 0;
  IoPool io_pool_;
  std::shared_ptr<SnapshotQueue> queue_;
};

}  // namespace pmc::collect
