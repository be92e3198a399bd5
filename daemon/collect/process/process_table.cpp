// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/process_table.h"

#include <unordered_set>

namespace pmc::process {
namespace {

void name_thread(Process& process, std::uint32_t tid, const std::string& name, Nanos time) {
  Thread& thread = process.threads[tid];
  if (thread.has_name && thread.named_at > time) return;
  thread.named_at = time;
  if (thread.has_name && thread.name == name) return;
  thread.name = name;
  thread.has_name = true;
  thread.task.reset();
  if (tid != process.pid) return;
  process.name = name;
  process.has_name = true;
  for (auto& entry : process.threads) entry.second.task.reset();
}

}  // namespace

Process* ProcessTable::find(std::uint32_t pid) {
  if (recent_ != nullptr && recent_->pid == pid) return recent_;
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return nullptr;
  return recent_ = &found->second;
}

Process& ProcessTable::at(std::uint32_t pid) {
  if (Process* known = find(pid)) return *known;
  return processes_[pid] = Process{.pid = pid, .generation = ++generations_};
}

void ProcessTable::apply(const Fork& fork) {
  if (const Process* known = find(fork.pid); known != nullptr && fork.time < known->scanned) return;
  Thread child{.named_at = fork.time};
  if (const Process* parent = find(fork.parent_pid)) {
    if (const auto creator = parent->threads.find(fork.parent_tid); creator != parent->threads.end()) {
      child.name = creator->second.name;
      child.has_name = creator->second.has_name;
    }
  }
  if (fork.pid == fork.parent_pid) {
    at(fork.pid).threads[fork.tid] = std::move(child);
  } else {
    start_process(fork, std::move(child));
  }
}

void ProcessTable::start_process(const Fork& fork, Thread first) {
  Process child{.pid = fork.pid,
                .parent = fork.parent_pid,
                .name = first.name,
                .has_name = first.has_name,
                .born = fork.time,
                .generation = ++generations_};
  if (const Process* parent = find(fork.parent_pid); parent != nullptr && fork.time >= parent->trusted_from) {
    child.cgroup = parent->cgroup;
    child.complete = parent->complete;
    child.space = parent->space;
  }
  child.threads[fork.tid] = std::move(first);
  processes_[fork.pid] = std::move(child);
}

void ProcessTable::apply(const Rename& rename) {
  Process& process = at(rename.pid);
  if (rename.time < process.scanned) return;
  if (rename.exec) {
    process.born = rename.time;
    process.complete = true;
    process.generation = ++generations_;
    process.space.clear();
    process.threads.clear();
  }
  name_thread(process, rename.tid, rename.name, rename.time);
}

void ProcessTable::apply(const Exit& exit) {
  if (Process* process = find(exit.pid)) end_thread(*process, exit.tid, exit.time);
}

void ProcessTable::end_thread(Process& process, std::uint32_t tid, Nanos time) {
  process.threads[tid].ended = time;
  endings_.push_back({time, process.pid, tid});
}

void ProcessTable::map(std::uint32_t pid, Range range) {
  Process& process = at(pid);
  if (range.since < process.scanned) return;
  process.space.map(std::move(range));
  process.generation = ++generations_;
}

void ProcessTable::install(const Snapshot& snapshot, const std::vector<Range>& ranges) {
  Process& process = at(snapshot.pid);
  if (process.born > snapshot.began) return;
  install_threads(process, snapshot);
  // A process that is ending has no memory left to show, yet its last samples may still come.
  if (ranges.empty() && !process.space.ranges().empty()) return;
  AddressSpace space;
  for (const Range& range : ranges) space.map(range);
  for (const Range& range : process.space.ranges()) {
    if (range.since > snapshot.began) space.map(range);
  }
  process.space = std::move(space);
  process.complete = true;
  process.scanned = snapshot.began;
  process.generation = ++generations_;
}

void ProcessTable::install_threads(Process& process, const Snapshot& snapshot) {
  std::unordered_set<std::uint32_t> alive;
  for (const auto& [tid, name] : snapshot.threads) {
    name_thread(process, tid, name, snapshot.began);
    alive.insert(tid);
  }
  if (alive.empty()) {
    process.threads.try_emplace(process.pid);
  } else {
    process.parent = snapshot.parent;
    process.cgroup = snapshot.cgroup;
  }
  for (auto& [tid, thread] : process.threads) {
    if (thread.task && thread.task->cgroup.empty() && !process.cgroup.empty()) thread.task.reset();
    const bool gone = !alive.contains(tid) && thread.named_at <= snapshot.began;
    if (gone && thread.ended == kNever) end_thread(process, tid, snapshot.ended);
  }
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
    if (process->threads.empty()) {
      recent_ = nullptr;
      processes_.erase(ending.pid);
    }
  }
}

void ProcessTable::clear() {
  recent_ = nullptr;
  processes_.clear();
  endings_.clear();
}

}  // namespace pmc::process
