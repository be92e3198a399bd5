// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/process_table.h"

namespace pmc::process {
namespace {

/// The kernel cannot go through all process IDs, and so use one again, in less.
constexpr Nanos kSoonestPidReuse = 500 * kMillisecond;

}  // namespace

// An exec shows both in a name and in the mapping of a vdso, so it goes unseen only if both kinds were lost.
void LostUntil::add(const SidebandLoss& loss) {
  const Nanos until = std::max(loss.time, loss.until);
  if (loss.tasks) tasks = std::max(tasks, until);
  if (loss.names) names = std::max(names, until);
  if (loss.mappings) mappings = std::max(mappings, until);
  programs = std::max(std::min(names, mappings), tasks - kSoonestPidReuse);
}

Process Process::without_threads() const {
  return {.pid = pid,
          .parent = parent,
          .complete = complete,
          .born = born,
          .checked = checked,
          .mappings_lost = mappings_lost,
          .generation = generation,
          .space = space};
}

Process* ProcessTable::find(std::uint32_t pid) {
  if (recent_ != nullptr && recent_->pid == pid) return recent_;
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return nullptr;
  return recent_ = &found->second;
}

Process& ProcessTable::at(std::uint32_t pid) {
  if (Process* known = find(pid)) return *known;
  grow(sizeof(Process) + kNodeBytes);
  return processes_[pid] = Process{.pid = pid, .generation = ++generations_};
}

void ProcessTable::erase(std::uint32_t pid) {
  recent_ = nullptr;
  processes_.erase(pid);
}

std::pair<std::shared_ptr<const FileName>, bool> ProcessTable::file_of(const Mapping& mapping) {
  FileName name{mapping.device_major, mapping.device_minor, mapping.inode, mapping.inode_generation,
                mapping.path};
  const std::uint64_t hash =
      std::hash<std::string>()(name.path) + name.inode + (name.inode_generation << 32U);
  for (auto [known, end] = files_.equal_range(hash); known != end; ++known) {
    if (*known->second == name) return {known->second, false};
  }
  grow(sizeof name + 3 * kNodeBytes + name.path.size());
  return {files_.emplace(hash, std::make_shared<const FileName>(std::move(name)))->second, true};
}

void ProcessTable::name_thread(Process& process, std::uint32_t tid, const std::string& name, Nanos time) {
  const auto [entry, added] = process.threads.try_emplace(tid);
  if (added) grow(sizeof(Thread) + kNodeBytes);
  Thread& thread = entry->second;
  if (thread.has_name && thread.named_at > time) return;
  thread.named_at = time;
  if (thread.has_name && thread.name == name) return;
  thread.name = name;
  thread.has_name = true;
  thread.task.reset();
  if (tid != process.pid) return;
  process.name = name;
  process.has_name = true;
  process.renames += 1;
}

void ProcessTable::apply(const Fork& fork) {
  if (const Process* known = find(fork.pid); known != nullptr && fork.time < known->scanned) return;
  Thread child{.named_at = fork.time};
  if (const Process* parent = find(fork.parent_pid)) {
    if (const auto creator = parent->threads.find(fork.parent_tid); creator != parent->threads.end()) {
      child.name = creator->second.name;
      child.has_name = creator->second.has_name;
      if (creator->second.named_at < lost_.thread_names()) child.named_at = creator->second.named_at;
    }
  }
  grow(sizeof(Thread) + kNodeBytes);
  if (fork.pid != fork.parent_pid) return start_process(fork, std::move(child));
  Thread& thread = at(fork.pid).threads[fork.tid];
  if (thread.named_at <= fork.time) thread = std::move(child);
}

void ProcessTable::start_process(const Fork& fork, Thread first) {
  Process child{.pid = fork.pid,
                .parent = fork.parent_pid,
                .name = first.name,
                .has_name = first.has_name,
                .born = fork.time,
                .active = fork.time,
                .checked = fork.time,
                .generation = ++generations_};
  if (Process* parent = find(fork.parent_pid); parent != nullptr && fork.time >= parent->trusted_from) {
    parent->active = fork.time;
    child.cgroup = parent->cgroup;
    child.script = parent->script;
    child.complete = parent->complete;
    child.space = parent->space;
    if (parent->checked < lost_.code()) child.checked = parent->checked;
  }
  grow(sizeof(Process) + 4 * kNodeBytes + child.cgroup.size());
  child.threads[fork.tid] = std::move(first);
  processes_[fork.pid] = std::move(child);
}

void ProcessTable::forget_program(Process& process, Nanos time) {
  process.born = process.active = process.checked = time;
  process.generation = ++generations_;
  process.user.reset();
  process.script.reset();
  process.has_name = false;
  process.threads = decltype(process.threads)();
}

void ProcessTable::apply(const Rename& rename) {
  Process& process = at(rename.pid);
  if (rename.time < process.scanned) return;
  if (rename.exec) {
    forget_program(process, rename.time);
    process.complete = process.loading = true;
    process.space = {};
  }
  name_thread(process, rename.tid, rename.name, rename.time);
}

void ProcessTable::apply(const Exit& exit) {
  if (Process* process = find(exit.pid)) end_thread(*process, exit.tid, exit.time);
}

void ProcessTable::end_thread(Process& process, std::uint32_t tid, Nanos time) {
  process.threads[tid].ended = time;
  endings_.push_back({time, process.pid, tid});
  grow(sizeof(Ending));
}

/// The vdso ends an exec, so what came before it is the program and its loader. If no exec was seen, its
/// record was lost. They then lie over the ranges of the old program, which are kept, as they are never
/// sampled again.
void ProcessTable::note_vdso(Process& process, Nanos time) {
  if (std::exchange(process.loading, false)) {
    const AddressSpace loaded = std::exchange(process.space, {});
    loaded.each([&](Range range) {
      range.permanent = range.file != nullptr;
      process.space.map(std::move(range));
    });
    return;
  }
  if (lost_.names <= process.born) return;
  const Nanos checked = process.checked;
  forget_program(process, time);
  if (checked < lost_.mappings) process.checked = checked;
}

void ProcessTable::map(std::uint32_t pid, Range range) {
  Process& process = at(pid);
  if (range.since < process.scanned) return;
  for (const Range* old = process.space.from(range.start); old != nullptr && old->start < range.end;
       old = process.space.from(old->end)) {
    const bool agrees = old->agrees_with(range);
    // Runtimes flip the protection of their code's pages all the time.
    if (agrees && !range.file && old->start <= range.start && old->end >= range.end) {
      range.start = old->start;
      range.end = old->end;
    }
    range.unsettled = agrees ? std::max(range.unsettled, old->unsettled) : Range::kSnapshotsToSettle;
    range.permanent = range.permanent || (agrees && old->permanent);
    range.sampled = range.sampled || (agrees && old->sampled);
  }
  if (range.file && range.file->path == "[vdso]") note_vdso(process, range.since);
  if (range.image) grow(kImageBytes + range.file->path.size());
  grow(process.space.map(std::move(range)));
  process.generation = ++generations_;
}

void ProcessTable::apply(const DroppedMappings& dropped) {
  Process& process = at(dropped.pid);
  const bool same_program = lost_.names <= process.born;  // Otherwise the record of an exec may be lost.
  if (dropped.vdso && !same_program) {
    forget_program(process, dropped.time);
    process.space = {};
  }
  for (std::uint64_t address = dropped.start; address < dropped.end;) {
    const Range* old = process.space.from(address);
    if (old == nullptr) break;
    const bool stands =
        (old->permanent && same_program) || old->since > dropped.until || (dropped.anonymous && !old->file);
    const std::uint64_t start = std::max(address, old->start);
    address = std::min(old->end, dropped.end);
    if (!stands) grow(process.space.unmap(start, address));
  }
  process.complete = process.loading = false;
  process.generation = ++generations_;
}

void ProcessTable::expire(Nanos now) {
  for (; !endings_.empty() && endings_.front().time + kAfterlife <= now; endings_.pop_front()) {
    const Ending& ending = endings_.front();
    Process* process = find(ending.pid);
    if (process == nullptr) continue;
    const auto thread = process->threads.find(ending.tid);
    if (thread == process->threads.end() || thread->second.ended != ending.time) continue;
    if (thread->second.sampled_at > ending.time) {
      end_thread(*process, ending.tid, now);
      continue;
    }
    process->threads.erase(thread);
    if (process->threads.empty()) erase(ending.pid);
  }
}

}  // namespace pmc::process
