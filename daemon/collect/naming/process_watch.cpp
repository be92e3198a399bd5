// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/process_watch.h"

#include "base/os/clock.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

using process::MappingKind;

/// How often an unknown address has its process read again: while little is known of that, and otherwise.
constexpr Nanos kRescanIncomplete = 20 * kMillisecond;
constexpr Nanos kRescanComplete = 2 * kSecond;
constexpr Nanos kLongestFirstScan = 2 * kSecond;
constexpr Nanos kLastRescanWait = 300 * kMillisecond;
/// Of the records that are held back. Copied stacks count a quarter.
constexpr std::size_t kMostHeldBytes = 4U << 20U;

/// Files are opened as they are mapped, in case they are gone when they are sampled. That has a budget for
/// each second, of which a file that is new takes more, since it may be read at once.
constexpr std::size_t kEarlyOpenings = 24576;
constexpr std::size_t kCostOfKnownFile = 2;
constexpr std::size_t kCostOfNewFile = 16;
constexpr std::size_t kPathBytesThatCostOne = 128;

void share_file_image(std::shared_ptr<Image>& image) {
  // Ranges hold no other kind of image.
  if (auto successor = static_cast<FileImage&>(*image).successor()) image = std::move(successor);
}

Mapping mapping_of(const process::Range& range, std::uint32_t pid, std::uint32_t tid) {
  const process::FileName& file = *range.file;
  return {range.seen,
          pid,
          tid,
          range.start,
          range.end - range.start,
          range.offset,
          file.device_major,
          file.device_minor,
          file.inode,
          file.inode_generation,
          file.path};
}

}  // namespace

ProcessWatch::ProcessWatch(FileImages& files, JitImages& jit, RuntimeProcesses& runtimes, Thrift thrift)
    : files_(files),
      jit_(jit),
      runtimes_(runtimes),
      thrift_(std::move(thrift)),
      table_({.share_image = share_file_image}),
      early_openings_(kEarlyOpenings, 0) {}

std::pair<process::Range, bool> ProcessWatch::range_of(const Mapping& mapping) {
  // The vdso is a whole file, whatever offset the kernel gives.
  process::Range range{.start = mapping.start,
                       .end = mapping.start + mapping.length,
                       .offset = mapping.inode == 0 ? 0 : mapping.offset,
                       .since = mapping.time,
                       .seen = mapping.time};
  const MappingKind kind = process::kind_of(mapping);
  if (kind == MappingKind::anonymous || kind == MappingKind::jitdump) return {range, false};
  bool is_new = false;
  std::tie(range.file, is_new) = table_.file_of(mapping);
  range.permanent = kind != MappingKind::file || process::is_c_runtime(mapping.path);
  if (kind != MappingKind::file) range.image = files_.vdso(mapping);
  return {std::move(range), is_new};
}

/// Null if its process has had its share.
std::shared_ptr<Image> ProcessWatch::open_early(const Mapping& mapping, bool fresh, bool is_new) {
  if (thrift_ && thrift_(is_new)) return nullptr;
  const std::size_t cost =
      (is_new ? kCostOfNewFile : kCostOfKnownFile) + mapping.path.size() / kPathBytesThatCostOne;
  return early_openings_.spend(mapping.pid, cost) ? files_.open(mapping, fresh) : nullptr;
}

void ProcessWatch::open(process::Range& range, const Sample& sample) {
  range.image = files_.open(mapping_of(range, sample.pid, sample.tid), false);
  table_.grow(process::ProcessTable::kImageBytes + range.file->path.size());
}

void ProcessWatch::install(process::Snapshot snapshot, OpenedFiles& opened) {
  const std::uint32_t pid = snapshot.pid;
  process::Foresight foresight{lost_};
  if (const auto found = upcoming_.find(pid); found != upcoming_.end()) {
    Upcoming& upcoming = found->second;
    if (upcoming.birth != 0) {
      if (upcoming.birth <= snapshot.began) upcoming.snapshots.push_back(std::move(snapshot));
      return;
    }
    foresight.mapped = upcoming.mapped;
    if (upcoming.renamed >= released_) foresight.renamed = upcoming.renamed;
  }
  table_.make_room(released_);
  std::vector<process::Range> ranges;
  for (Mapping& mapping : snapshot.mappings) {
    mapping = as_original(std::move(mapping));
    // A file that is read in pieces while it changes can repeat itself.
    if (!ranges.empty() && mapping.start < ranges.back().end) continue;
    process::Range& range = ranges.emplace_back(range_of(mapping).first);
    range.permanent = range.permanent || (range.file && mapping.path == snapshot.program);
    if (process::kind_of(mapping) == MappingKind::jitdump) jit_.watch(mapping);
    if (range.file) runtimes_.notice(mapping, false, true);
  }
  if (relatives_ && !ranges.empty()) {
    std::uint32_t& relative = (*relatives_)[{ranges.front().start, snapshot.mappings.front().inode}];
    table_.share_ranges(pid, std::exchange(relative, pid), ranges);
  }
  const process::Process* known = table_.find(pid);
  const bool keeps_script = known != nullptr && known->script && known->checked >= lost_.programs;
  table_.install(snapshot, ranges, foresight, [&](process::Range& range) {
    if (!range.file || range.image) return;
    std::shared_ptr<Image>& image = opened[range.file];
    if (!image) image = open_early(mapping_of(range, pid, snapshot.mappings.front().tid), false, true);
    range.image = image;
  });
  if (process::Process* process = table_.find(pid);
      process != nullptr && !keeps_script && !snapshot.threads.empty()) {
    const bool had_script = process->script != nullptr;
    process->script = scripts_.read(pid, process->name);
    if (had_script || process->script) process->renames += 1;
  }
  has_gaps_ = has_gaps_ || !snapshot.whole || snapshot.threads_left_out;
  if (snapshot.forked) note_earlier_fork(snapshot);
}

/// An orphan's parent is another program, so the two must have generated code in one place.
void ProcessWatch::note_earlier_fork(const process::Snapshot& snapshot) {
  const process::Process* parent = table_.find(snapshot.parent);
  const auto generated = std::ranges::find(snapshot.mappings, MappingKind::anonymous, process::kind_of);
  if (parent == nullptr || generated == snapshot.mappings.end() || parent->born > *snapshot.forked) return;
  const process::Range* theirs = parent->space.find(generated->start);
  if (theirs == nullptr || theirs->file) return;
  jit_.watch({.time = snapshot.began, .pid = snapshot.parent});
  jit_.fork(snapshot.parent, snapshot.pid, *snapshot.forked);
}

/// The range of a file's code that this mapping of memory lies in, if any.
const process::Range* ProcessWatch::file_under(const Mapping& mapping) {
  const bool is_memory =
      process::kind_of(mapping) == MappingKind::anonymous || process::is_shared_memory(mapping);
  const process::Process* process = is_memory ? table_.find(mapping.pid) : nullptr;
  const process::Range* first = process != nullptr ? process->space.find(mapping.start) : nullptr;
  if (first == nullptr || !first->file || first->file->inode == 0 || first->file->inode == mapping.inode)
    return nullptr;
  const process::Range* last = process->space.find(mapping.start + mapping.length - 1);
  const bool is_inside = last != nullptr && last->file == first->file &&
                         last->start - last->offset == first->start - first->offset;
  return is_inside && process->checked >= lost_.programs ? first : nullptr;
}

/// A program may put a copy of its code in its place, for the sake of huge pages.
Mapping ProcessWatch::as_original(Mapping mapping) {
  // Code that cannot be unloaded is not replaced by other code. A library's may have been.
  const process::Range* first = file_under(mapping);
  if (first == nullptr || !first->permanent) return mapping;
  Mapping original = mapping_of(*first, mapping.pid, mapping.tid);
  original.offset += mapping.start - original.start;
  original.start = mapping.start;
  original.length = mapping.length;
  original.time = mapping.time;
  return original;
}

// Reading a process can wait on its locks for as long as its user likes, so other threads do it.
void ProcessWatch::scan(const std::vector<std::uint32_t>& pids) {
  constexpr std::size_t kAtOnce = 256;
  const Nanos deadline = os::monotonic_now() + kLongestFirstScan;
  OpenedFiles opened;
  relatives_.emplace();
  std::size_t read = 0;
  for (std::span rest(pids); !rest.empty() && os::monotonic_now() < deadline;) {
    const std::span some = rest.first(std::min(rest.size(), kAtOnce));
    rest = rest.subspan(some.size());
    for (process::Snapshot& snapshot : rescans_.read_now(some, deadline - os::monotonic_now())) {
      ++read;
      if (snapshot.threads.empty()) continue;
      const auto [pid, began] = std::pair(snapshot.pid, snapshot.began);
      install(std::move(snapshot), opened);
      table_.at(pid).scanned = began;
    }
    std::erase_if(opened, [](const auto& entry) { return !entry.second; });
  }
  relatives_.reset();
  has_gaps_ = has_gaps_ || read < pids.size();
}

/// A change that the first scan already saw hides what the process was before it.
void ProcessWatch::distrust_before(std::uint32_t pid, Nanos time) {
  process::Process* process = table_.find(pid);
  if (process != nullptr && time < process->scanned)
    process->trusted_from = std::max(process->trusted_from, time);
}

void ProcessWatch::notice(const Mapping& mapping) {
  distrust_before(mapping.pid, mapping.time);
  Upcoming& upcoming = upcoming_[mapping.pid];
  upcoming.mapped = std::max(upcoming.mapped, mapping.time);
  const MappingKind kind = process::kind_of(mapping);
  if (kind == MappingKind::anonymous) jit_.watch(mapping);
  if (kind == MappingKind::jitdump) jit_.watch(mapping);
  // The record of its exec may have been lost.
  if (kind == MappingKind::vdso) upcoming.birth = std::max(upcoming.birth, mapping.time);
  if (kind != MappingKind::file) return;
  runtimes_.notice(mapping, true, !thrift_ || !thrift_(false));
  auto [range, is_new] = range_of(mapping);
  range.image = open_early(mapping, true, is_new);
  if (range.image) noticed_[{mapping.time, mapping.pid, mapping.start}] = std::move(range);
}

void ProcessWatch::notice(const Rename& rename) {
  Upcoming& upcoming = upcoming_[rename.pid];
  upcoming.renamed = std::max(upcoming.renamed, rename.time);
  if (!rename.exec) return;
  upcoming.birth = std::max(upcoming.birth, rename.time);
  upcoming.executed = std::max(upcoming.executed, rename.time);
  distrust_before(rename.pid, rename.time);
  jit_.end(rename.pid, rename.time);
  scripts_.notice(rename);
}

void ProcessWatch::notice(const Fork& fork) {
  Upcoming& upcoming = upcoming_[fork.pid];
  if (fork.pid == fork.parent_pid) {
    upcoming.thread_started = std::max(upcoming.thread_started, fork.time);
    return;
  }
  upcoming.birth = std::max(upcoming.birth, fork.time);
  upcoming.parent = fork.parent_pid;
  runtimes_.fork(fork);
}

void ProcessWatch::notice(const DroppedMappings& dropped) {
  Upcoming& upcoming = upcoming_[dropped.pid];
  upcoming.mapped = std::max(upcoming.mapped, dropped.until);
  if (dropped.vdso) upcoming.birth = std::max(upcoming.birth, dropped.time);
  has_gaps_ = true;
}

void ProcessWatch::notice(const SidebandLoss& loss) {
  lost_.add(loss);
  has_gaps_ = true;
}

std::optional<Rescans::Need> ProcessWatch::need_of(const Sample& sample) {
  Rescans::Need need{.pid = sample.pid, .tid = sample.tid, .held = sample.time};
  const auto if_true = [&](bool needed) { return needed ? std::optional(need) : std::nullopt; };
  const Nanos any_loss = std::max(lost_.code(), lost_.thread_names());
  const auto found = upcoming_.find(sample.pid);
  if (found != upcoming_.end() && found->second.birth != 0) {
    const Upcoming& upcoming = found->second;
    if (upcoming.executed != 0 || upcoming.parent == 0) return if_true(upcoming.executed < any_loss);
    const process::Process* parent = table_.find(upcoming.parent);
    return if_true(upcoming.birth < any_loss || parent == nullptr || !parent->complete ||
                   parent->checked < lost_.code());
  }
  const process::Process* process = table_.find(sample.pid);
  if (process == nullptr) return need;
  if (process->checked < lost_.code() || !process->complete) {
    if (sample.mode == Mode::user && process->space.find(sample.pc) == nullptr) need.address = sample.pc;
    if (process->checked < lost_.code() || need.address != 0 || process->space.empty()) return need;
  }
  const auto thread = process->threads.find(sample.tid);
  if (thread == process->threads.end()) {
    const bool announced = found != upcoming_.end() && found->second.thread_started >= released_;
    return if_true(!announced || !process->has_name || lost_.thread_names() >= released_);
  }
  return if_true(!thread->second.has_name || thread->second.named_at < lost_.thread_names());
}

Nanos ProcessWatch::look_ahead(const std::vector<Record>& records, Nanos complete, Nanos unread) {
  const bool last = complete == process::kNever;
  noticed_until_ = complete;
  const bool has_needs = has_gaps_ || table_.has_forgotten();
  if (!has_needs && unread >= complete) return complete;
  install_arrived();
  std::size_t bytes = records.size() * sizeof(Record);
  for (const Record& record : records) {
    const auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) continue;
    if (sample->stack) bytes += sample->stack->slice.size() / 4;
    if (!has_needs || sample->pid == 0 || sample->pid == kReleasedId) continue;
    if (const auto need = need_of(*sample)) rescans_.ask(*need);
  }
  if (last) {
    // A process that is being read is asked for again only when that is done.
    for (int round = 0; round < 2; ++round) {
      rescans_.start(true);
      rescans_.wait(kLastRescanWait / 2);
      install_arrived();
    }
    return complete;
  }

  return hold(complete, bytes, unread);
}

// The time limit runs from when a batch came, so that it also serves records that waited out a stall.
Nanos ProcessWatch::hold(Nanos complete, std::size_t bytes, Nanos unread) {
  const Nanos now = os::monotonic_now();
  held_.push_back({now, complete, bytes});
  held_bytes_ += bytes;
  Nanos earliest = released_;
  for (; !held_.empty(); held_.pop_front()) {
    const HeldBatch& oldest = held_.front();
    const bool over = held_.size() > 1 && held_bytes_ - bytes > kMostHeldBytes;
    if (oldest.complete >= released_ && oldest.came > now - Rescans::kLongestHold && !over) break;
    earliest = std::max(earliest, oldest.complete);
    held_bytes_ -= oldest.bytes;
  }
  rescans_.start(held_bytes_ > kMostHeldBytes / 2);
  return std::min({complete, rescans_.oldest_held(earliest), std::max(earliest, unread)});
}

void ProcessWatch::install_arrived() {
  OpenedFiles opened;
  for (process::Snapshot& snapshot : rescans_.take(noticed_until_)) install(std::move(snapshot), opened);
}

void ProcessWatch::pass_birth(std::uint32_t pid, Nanos time) {
  const auto found = upcoming_.find(pid);
  if (found == upcoming_.end() || found->second.birth == 0 || found->second.birth > time) return;
  found->second.birth = 0;
  OpenedFiles opened;
  for (process::Snapshot& snapshot : std::exchange(found->second.snapshots, {}))
    install(std::move(snapshot), opened);
}

void ProcessWatch::pass_vdso(std::uint32_t pid, Nanos time) {
  if (table_.at(pid).born == time) {
    jit_.end(pid, time);
    jit_.disinherit(pid);
    runtimes_.end(pid, time);
  }
  pass_birth(pid, time);
}

void ProcessWatch::apply(const Mapping& mapping) {
  table_.make_room(mapping.time);
  const MappingKind kind = process::kind_of(mapping);
  // Records are noticed in no order, so only now is it sure which runtime a jitdump belongs to.
  if (kind == MappingKind::jitdump) jit_.watch(mapping);
  auto noticed = noticed_.extract({mapping.time, mapping.pid, mapping.start});
  if (as_original(mapping).inode != mapping.inode) return;
  // Only the process's other mappings tell a copy of a library's code from what came after the library.
  if (mapping.start % process::kHugePage == 0 && file_under(mapping) != nullptr)
    rescans_.ask({mapping.pid, mapping.tid});
  table_.map(mapping.pid, noticed ? std::move(noticed.mapped()) : range_of(mapping).first);
  if (kind == MappingKind::vdso) pass_vdso(mapping.pid, mapping.time);
}

void ProcessWatch::apply(const DroppedMappings& dropped) {
  table_.apply(dropped);
  if (dropped.vdso) pass_vdso(dropped.pid, dropped.time);
}

void ProcessWatch::apply(const Rename& rename) {
  table_.make_room(rename.time);
  table_.apply(rename);
  if (!rename.exec) return;
  std::shared_ptr<const process::Script> script = scripts_.take(rename);
  if (process::Process& process = table_.at(rename.pid); process.born == rename.time)
    process.script = std::move(script);
  jit_.disinherit(rename.pid);
  runtimes_.end(rename.pid, rename.time);
  pass_birth(rename.pid, rename.time);
}

void ProcessWatch::apply(const Fork& fork) {
  table_.make_room(fork.time);
  table_.apply(fork);
  if (fork.pid == fork.parent_pid) return;
  jit_.end(fork.pid, fork.time);
  jit_.disinherit(fork.pid);
  jit_.fork(fork.parent_pid, fork.pid, fork.time);
  runtimes_.end(fork.pid, fork.time);
  runtimes_.fork(fork);
  pass_birth(fork.pid, fork.time);
  // Its later children are then known without being read themselves.
  const process::Process* parent = table_.find(fork.parent_pid);
  if (has_gaps_ && parent != nullptr && parent->checked < lost_.code())
    rescans_.ask({fork.parent_pid, fork.parent_tid});
}

void ProcessWatch::apply(const Exit& exit) {
  if (exit.tid == exit.pid) {
    jit_.exited(exit.pid);
    runtimes_.exited(exit.pid, exit.time);
  }
  table_.apply(exit);
}

void ProcessWatch::advance(Nanos released) {
  released_ = released;
  noticed_until_ = std::max(noticed_until_, released);
  scripts_.supervise(released);
  table_.expire(released);
  table_.make_room(released);
  if (!rescans_.idle()) rescans_.start(false);
  install_arrived();
  noticed_.erase(noticed_.begin(), noticed_.lower_bound({released - kMinute, 0, 0}));
  std::erase_if(upcoming_, [released](const auto& entry) {
    const Upcoming& upcoming = entry.second;
    return std::max({upcoming.birth, upcoming.mapped, upcoming.renamed, upcoming.thread_started}) < released;
  });
  if (released - openings_renewed_ < kSecond) return;
  openings_renewed_ = released;
  early_openings_.renew();
}

process::Process* ProcessWatch::trusted(std::uint32_t pid, Nanos time) {
  process::Process* process = table_.find(pid);
  if (process == nullptr || is_stale(*process, time)) return nullptr;
  process->mappings_lost = table_.lost().mappings;
  return process;
}

void ProcessWatch::rescan(process::Process& process, const Sample& sample, std::uint64_t address) {
  const bool sure =
      process.complete && process.checked >= lost_.mappings && process.space.find(address) == nullptr;
  if (process.asked != 0 && sample.time - process.asked < (sure ? kRescanComplete : kRescanIncomplete))
    return;
  process.asked = sample.time;
  rescans_.ask({sample.pid, sample.tid, address});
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
