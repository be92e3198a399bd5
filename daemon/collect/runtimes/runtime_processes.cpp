// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/runtime_processes.h"

#include <thread>

#include "base/os/process_tree.h"
#include "code/jit/jit_process.h"
#include "collect/runtimes/runtime_walk.h"

namespace pmc::collect {
namespace {

/// Its last samples may be that late.
constexpr Nanos kKeptAfterEnd = 2 * kSecond;
constexpr Nanos kUnusedCodeKept = 5 * kMinute;
constexpr std::size_t kMostOfOnePid = 8;

bool lives_at(const RuntimeProcess& process, Nanos time) {
  return process.mapping.time <= time && time < process.ended;
}

}  // namespace

RuntimeProcesses::RuntimeProcesses(std::shared_ptr<code::Symbolizer> symbolizer,
                                   std::shared_ptr<source::RuntimeWalker> walker) {
  if (walker) services_.jobs = std::make_shared<RuntimeJobs>(std::move(symbolizer), std::move(walker));
}

bool RuntimeProcesses::has_room(std::uint32_t pid, std::uint32_t user) {
  if (processes_.count(pid) >= kMostOfOnePid || counts_[user] >= kMostOfOneUser) return false;
  counts_[user] += 1;
  return true;
}

std::shared_ptr<RuntimeProcess> RuntimeProcesses::add(const Mapping& mapping, bool is_new) {
  if (!services_.jobs) return nullptr;
  for (auto [at, last] = processes_.equal_range(mapping.pid); at != last && !is_new; ++at) {
    if (at->second->ended > mapping.time && at->second->mapping.inode == mapping.inode) return nullptr;
  }
  const std::optional<std::uint32_t> user = os::user_of(mapping.pid);
  if (!user || !has_room(mapping.pid, *user)) return nullptr;
  return processes_.emplace(mapping.pid, std::make_shared<RuntimeProcess>(services_, mapping, *user))->second;
}

void RuntimeProcesses::notice(const Mapping& mapping, bool is_new, bool at_once) {
  if (!services_.jobs || runtimes::runtime_likely_in(mapping.path) == nullptr) return;
  if (const auto process = add(mapping, is_new); process && at_once) {
    process->try_attaching(mapping.time);
    keep_flushing(process);
  }
}

void RuntimeProcesses::suspect(const Mapping& mapping) {
  if (const auto process = add(mapping, false)) {
    process->try_attaching(mapping.time);
    keep_flushing(process);
  }
}

void RuntimeProcesses::fork(const Fork& fork) {
  const std::shared_ptr<RuntimeProcess> parent = find(fork.parent_pid, fork.time);
  // Only the thread that forks lives on, and a runtime that compiles needs its others.
  if (!parent || (parent->runtime() != nullptr && parent->runtime()->traits().generates_code)) return;
  for (auto [at, last] = processes_.equal_range(fork.pid); at != last; ++at) {
    if (at->second->mapping.time == fork.time) return;
  }
  if (has_room(fork.pid, parent->user))
    processes_.emplace(fork.pid, std::make_shared<RuntimeProcess>(*parent, fork));
}

void RuntimeProcesses::end(std::uint32_t pid, Nanos time) {
  for (auto [at, last] = processes_.equal_range(pid); at != last; ++at) {
    if (at->second->mapping.time < time) at->second->ended = std::min(at->second->ended, time);
  }
}

void RuntimeProcesses::exited(std::uint32_t pid, Nanos time) {
  for (auto [at, last] = processes_.equal_range(pid); at != last; ++at) {
    if (lives_at(*at->second, time)) at->second->exited = time;
  }
}

// A launcher and its library both have likely names. Of two that are alike, the later one counts.
std::shared_ptr<RuntimeProcess> RuntimeProcesses::find(std::uint32_t pid, Nanos time) {
  const std::shared_ptr<RuntimeProcess>* best = nullptr;
  std::pair best_rank(RuntimeProcess::State::no_runtime, INT64_MAX);
  for (auto [at, last] = processes_.equal_range(pid); at != last; ++at) {
    if (!lives_at(*at->second, time)) continue;
    const std::pair rank(at->second->update(), at->second->mapping.time);
    if (rank < best_rank) continue;
    best_rank = rank;
    best = &at->second;
  }
  return best != nullptr ? *best : nullptr;
}

bool RuntimeProcesses::walks_generated_code(std::uint32_t pid, Nanos time) {
  const std::shared_ptr<RuntimeProcess> process = find(pid, time);
  return process && process->update() != RuntimeProcess::State::refused && process->runtime() != nullptr &&
         process->runtime()->traits().generates_code;
}

void RuntimeProcesses::look_ahead(const std::vector<Record>& records) {
  if (processes_.empty()) return;
  for (const Record& record : records) {
    const auto* sample = std::get_if<Sample>(&record);
    const auto process = sample != nullptr && sample->stack ? find(sample->pid, sample->time) : nullptr;
    if (!process) continue;
    process->sampled = sample->time;
    process->try_attaching(sample->time);
    if (process->running_attempt() || ask_about(*process, *sample, frames_)) keep_flushing(process);
  }
  flush();
}

void RuntimeProcesses::flush() {
  constexpr Nanos kLikelyStart = 2 * kSecond;
  services_.queue.supervise();
  const Nanos now = os::monotonic_now();
  std::erase_if(busy_, [now](const std::shared_ptr<RuntimeProcess>& process) {
    process->update();
    if (now < process->mapping.time + kLikelyStart && now < std::min(process->ended, process->exited))
      process->try_attaching(now);
    return !process->flush();
  });
}

void RuntimeProcesses::wait(Nanos longest) {
  const Nanos deadline = os::monotonic_now() + longest;
  const auto is_attaching = [](const auto& process) {
    return process->running_attempt() && !process->running_attempt()->done;
  };
  while (std::ranges::any_of(busy_, is_attaching) && os::monotonic_now() < deadline) {
    services_.queue.supervise();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void RuntimeProcesses::advance(Nanos released) {
  flush();
  if (released >= next_sweep_) sweep(released);
  keep_within_bytes();
}

void RuntimeProcesses::sweep(Nanos released) {
  next_sweep_ = released + kSecond;
  std::erase_if(processes_, [&](const Processes::value_type& entry) {
    RuntimeProcess& process = *entry.second;
    // The record of its exit may have been lost.
    if (std::max(process.sampled, process.found_alive) < released - kMinute) {
      process.found_alive = released;
      if (!code::JitProcess::exists(entry.first)) process.ended = released;
    }
    const Nanos last_needed = std::min(process.ended, std::max(process.exited, process.sampled));
    const bool goes = last_needed < released - kKeptAfterEnd;
    if (goes && --counts_[process.user] == 0) counts_.erase(process.user);
    return goes;
  });
  std::erase_if(services_.instances, [](const auto& entry) { return entry.second.expired(); });
  make_room_for_names();
  if (released < next_ageing_) return;
  next_ageing_ = released + kMinute;
  for (const auto& [key, instance] : services_.instances)
    instance.lock()->code.forget_unused_since(released - kUnusedCodeKept);
  services_.functions.sweep();
}

void RuntimeProcesses::each_code(const std::function<void(std::uint32_t, KnownCode&)>& use) {
  for (const auto& [key, held] : services_.instances) {
    if (const auto instance = held.lock()) use(instance->attached->coming.user, instance->code);
  }
}

void RuntimeProcesses::keep_within_bytes() {
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds; ++round) {
    std::size_t all = 0;
    each_code([&](std::uint32_t /*user*/, KnownCode& code) { all += code.bytes(); });
    if (all <= (round == 0 ? kMostBytes : kMostBytes / 8 * 7)) return;
    std::map<std::uint32_t, std::size_t> by_user;
    each_code([&](std::uint32_t user, KnownCode& code) { by_user[user] += code.bytes(); });
    const auto most = std::ranges::max_element(by_user, {}, [](const auto& entry) { return entry.second; });
    each_code([&](std::uint32_t user, KnownCode& code) {
      if (user == most->first) code.halve();
    });
  }
}

// The open window holds on to some of the names, so this may take several calls.
void RuntimeProcesses::make_room_for_names() {
  FunctionImages& functions = services_.functions;
  if (functions.bytes() < FunctionImages::kMostBytes / 8 * 7) return;
  functions.sweep();
  each_code([&](std::uint32_t user, KnownCode& code) {
    if (!functions.has_room(user)) code.halve();
  });
}

std::vector<std::string> RuntimeProcesses::take_notes() {
  const std::set<std::string> notes = std::exchange(services_.notes, {});
  return {notes.begin(), notes.end()};
}

}  // namespace pmc::collect
