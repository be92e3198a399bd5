// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/process_watch.h"

#include <mutex>

#include "base/os/clock.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// How often one process is read again: while little is known of it, and for a stray address.
constexpr Nanos kRescanIncomplete = 200 * kMillisecond;
constexpr Nanos kRescanComplete = 2 * kSecond;

process::Range range_of(const Mapping& mapping, std::shared_ptr<Image> image) {
  // The vdso is a whole file, whatever offset the kernel gives.
  const std::uint64_t offset = mapping.inode == 0 ? 0 : mapping.offset;
  return {mapping.start, mapping.start + mapping.length, offset, std::move(image), mapping.time};
}

}  // namespace

/// Snapshots wait here until the stream of records has caught up with them.
struct ProcessWatch::SnapshotQueue {
  std::mutex mutex;
  std::multimap<Nanos, process::Snapshot> by_end;
};

ProcessWatch::ProcessWatch(FileImages& files, JitImages& jit)
    : files_(files), jit_(jit), queue_(std::make_shared<SnapshotQueue>()) {}

std::shared_ptr<Image> ProcessWatch::image_for(const Mapping& mapping, bool fresh) {
  switch (process::kind_of(mapping)) {
    case process::MappingKind::file:
      return files_.open(mapping, fresh);
    case process::MappingKind::vdso:
    case process::MappingKind::vsyscall:
      return files_.vdso(mapping);
    case process::MappingKind::anonymous:
      if (fresh) jit_.watch(mapping);
      break;
    case process::MappingKind::jitdump:
      jit_.watch(mapping);
      break;
  }
  return nullptr;
}

void ProcessWatch::install(const process::Snapshot& snapshot, OpenedFiles& opened) {
  std::vector<process::Range> ranges;
  for (const Mapping& mapping : snapshot.mappings) {
    const std::uint64_t device = std::uint64_t{mapping.device_major} << 32U | mapping.device_minor;
    std::shared_ptr<Image>& image = opened[{device, mapping.inode, mapping.path}];
    if (!image || mapping.inode == 0) image = image_for(mapping, false);
    ranges.push_back(range_of(mapping, image));
  }
  table_.install(snapshot, ranges);
}

void ProcessWatch::scan(const std::vector<std::uint32_t>& pids) {
  OpenedFiles opened;
  for (const std::uint32_t pid : pids) {
    const process::Snapshot snapshot = process::take_snapshot(pid);
    if (!snapshot.threads.empty()) install(snapshot, opened);
  }
}

/// A change that the first scan already saw hides what the process was before it.
void ProcessWatch::distrust_before(std::uint32_t pid, Nanos time) {
  process::Process* process = table_.find(pid);
  if (process != nullptr && time < process->scanned)
    process->trusted_from = std::max(process->trusted_from, time);
}

void ProcessWatch::notice(const Mapping& mapping) {
  distrust_before(mapping.pid, mapping.time);
  noticed_[{mapping.time, mapping.pid, mapping.start}] = image_for(mapping, true);
}

void ProcessWatch::notice(const Rename& rename) {
  if (!rename.exec) return;
  distrust_before(rename.pid, rename.time);
  jit_.end(rename.pid, rename.time);
}

void ProcessWatch::apply(const Mapping& mapping) {
  auto noticed = noticed_.extract({mapping.time, mapping.pid, mapping.start});
  // Records are noticed in no order, so only now is it sure which runtime a jitdump belongs to.
  if (process::kind_of(mapping) == process::MappingKind::jitdump) jit_.watch(mapping);
  if (is_blind(mapping.time)) return;
  table_.map(mapping.pid,
             range_of(mapping, noticed ? std::move(noticed.mapped()) : image_for(mapping, true)));
}

void ProcessWatch::apply(const Rename& rename) {
  if (!is_blind(rename.time)) table_.apply(rename);
}

void ProcessWatch::apply(const Fork& fork) {
  if (fork.pid != fork.parent_pid) jit_.end(fork.pid, fork.time);
  if (!is_blind(fork.time)) table_.apply(fork);
}

void ProcessWatch::apply(const Exit& exit) {
  if (exit.tid == exit.pid) jit_.exited(exit.pid);
  table_.apply(exit);
}

/// The loss lasted until its ring was drained, which was before now. Records from that stretch are
/// no use, since a lost one may have undone them.
void ProcessWatch::apply(const SidebandLoss& /*loss*/) {
  table_.clear();
  blind_until_ = os::monotonic_now();
}

void ProcessWatch::advance(Nanos released) {
  io_pool_.supervise();
  table_.expire(released);
  noticed_.erase(noticed_.begin(), noticed_.lower_bound({released - kMinute, 0, 0}));
  OpenedFiles opened;
  std::unique_lock lock(queue_->mutex);
  while (!queue_->by_end.empty() && queue_->by_end.begin()->first <= released) {
    const auto arrived = queue_->by_end.extract(queue_->by_end.begin());
    lock.unlock();
    if (!is_blind(arrived.mapped().began)) install(arrived.mapped(), opened);
    lock.lock();
  }
}

process::Process* ProcessWatch::trusted(std::uint32_t pid, Nanos time) {
  process::Process* process = table_.find(pid);
  return process != nullptr && time >= process->trusted_from ? process : nullptr;
}

void ProcessWatch::rescan(process::Process& process, Nanos time) {
  if (process.asked != 0 && time - process.asked < (process.complete ? kRescanComplete : kRescanIncomplete))
    return;
  process.asked = time;
  io_pool_.post(process.pid, [queue = queue_, pid = process.pid] {
    process::Snapshot snapshot = process::take_snapshot(pid);
    const std::lock_guard lock(queue->mutex);
    queue->by_end.emplace(snapshot.ended, std::move(snapshot));
  });
}

std::vector<std::uint32_t> ProcessWatch::ancestors_of(const process::Process& process) {
  constexpr std::size_t kMostAncestors = 4;
  std::vector<std::uint32_t> ancestors;
  for (const process::Process* child = &process;
       child != nullptr && child->parent > 0 && ancestors.size() < kMostAncestors;
       child = table_.find(ancestors.back())) {
    ancestors.push_back(child->parent);
  }
  return ancestors;
}

}  // namespace pmc::collect
