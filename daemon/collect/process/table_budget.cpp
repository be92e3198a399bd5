// SPDX-License-Identifier: GPL-2.0-or-later
// How the process table stays within its bytes.
#include <algorithm>
#include <bit>
#include <map>

#include "collect/process/process_table.h"

namespace pmc::process {
namespace {

/// A process or thread counts as idle so long after it was born, forked or was sampled.
constexpr Nanos kIdleInTableAfter = 2 * kSecond;

/// Of two processes, a busier one must be that much larger to be forgotten first.
std::size_t factor_for_idleness(Nanos sampled, Nanos active, Nanos now) {
  return sampled >= now - kIdleInTableAfter ? 1 : active >= now - kIdleInTableAfter ? 2 : 4;
}

}  // namespace

ProcessTable::Holding ProcessTable::weigh(Process& process) {
  Holding holding{&process, sizeof process + kNodeBytes + process.cgroup.size()};
  holding.bytes += process.threads.bucket_count() * sizeof(void*);
  for (const auto& [tid, thread] : process.threads) {
    holding.bytes += sizeof thread + kNodeBytes;
    if (thread.task) holding.bytes += sizeof(Task) + kNodeBytes + thread.task->cgroup.size();
    holding.sampled = std::max(holding.sampled, thread.sampled_at);
  }
  holding.bytes += process.space.share_of_bytes(census_, [this](Range& range) -> std::size_t {
    if (!range.file) return 0;
    const std::size_t path = range.file->path.size();
    // One of the name's owners is `files_`.
    const std::size_t name =
        (sizeof(FileName) + 3 * kNodeBytes + path) / std::max<std::size_t>(range.file.use_count() - 1, 1);
    if (!range.image) return name;
    options_.share_image(range.image);
    return name + (kImageBytes + path) / range.image.use_count();
  });
  return holding;
}

std::vector<ProcessTable::Holding> ProcessTable::measure() {
  ++census_;
  std::erase_if(files_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::erase_if(endings_, [this](const Ending& ending) {
    const Process* process = find(ending.pid);
    return process == nullptr || !process->threads.contains(ending.tid);
  });
  bytes_ =
      endings_.size() * sizeof(Ending) + (processes_.bucket_count() + files_.bucket_count()) * sizeof(void*);
  std::vector<Holding> holdings;
  holdings.reserve(processes_.size());
  for (auto& [pid, process] : processes_) bytes_ += holdings.emplace_back(weigh(process)).bytes;
  return holdings;
}

/// One that has ended counts as its parent's user's.
std::uint32_t ProcessTable::user_of(Process& process) {
  if (!process.user) process.user = options_.user_of(process.pid);
  if (!process.user) {
    Process* parent = find(process.parent);
    if (parent != nullptr && !parent->user) parent->user = options_.user_of(parent->pid);
    process.user = (parent != nullptr ? parent->user : std::nullopt).value_or(kUnknownUser);
  }
  return *process.user;
}

/// Cuts a process down to what is in use. If that does not halve it, it is forgotten. Returns the bytes
/// freed.
std::size_t ProcessTable::take_from(const Holding& holding, Nanos now) {
  Process& process = *holding.process;
  AddressSpace in_use;
  process.space.each([&](Range range) {
    if (std::exchange(range.sampled, false) || range.permanent) in_use.map(std::move(range));
  });
  process.space = std::move(in_use);
  process.complete = false;
  process.generation = ++generations_;
  std::erase_if(process.threads, [&](const auto& entry) {
    return entry.first != process.pid &&
           entry.second.sampled_at <= std::max<Nanos>(now - kIdleInTableAfter, 0);
  });
  process.threads.rehash(0);
  has_forgotten_ = true;
  const std::size_t left = weigh(process).bytes;
  if (2 * left <= holding.bytes) return holding.bytes - left;
  erase(process.pid);
  return holding.bytes;
}

// Forgetting one of several that share ranges frees less than its share, so it measures again after each
// pass.
void ProcessTable::shrink(Nanos now) {
  const std::size_t most = options_.most_bytes;
  for (std::vector<Holding> holdings = measure(); bytes_ > most / 8 * 7 && !holdings.empty();
       holdings = measure()) {
    std::ranges::sort(holdings, {}, [now](const Holding& holding) {
      const Nanos active = std::max(holding.sampled, holding.process->active);
      const std::size_t weight = holding.bytes * factor_for_idleness(holding.sampled, active, now);
      // Of those that are within a factor of two, the one that has been idle longest goes first.
      return std::pair(std::bit_width(weight), -active);
    });
    struct User {
      std::size_t bytes = 0;
      std::vector<Holding> holdings;  ///< The next to pay is last.
    };
    std::map<std::uint32_t, User> users;
    for (const Holding& holding : holdings) {
      User& user = users[user_of(*holding.process)];
      user.bytes += holding.bytes;
      user.holdings.push_back(holding);
    }
    std::multimap<std::size_t, User*> by_bytes;
    for (auto& [id, user] : users) by_bytes.emplace(user.bytes, &user);
    while (bytes_ > most / 4 * 3 && !by_bytes.empty()) {
      User& user = *by_bytes.extract(std::prev(by_bytes.end())).mapped();
      const std::size_t freed = take_from(user.holdings.back(), now);
      user.holdings.pop_back();
      user.bytes -= freed;
      bytes_ -= freed;
      if (!user.holdings.empty()) by_bytes.emplace(user.bytes, &user);
    }
  }
}

}  // namespace pmc::process
