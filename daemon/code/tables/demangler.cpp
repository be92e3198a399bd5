// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/demangler.h"

#include <algorithm>
#include <tuple>

#include "base/os/clock.h"
#include "base/text/name_length.h"
#include "code/tables/plain_name.h"

namespace pmc::code {
namespace {

constexpr Nanos kRefillTime = 5 * kSecond;
constexpr Nanos kOwnerWaiting = kSecond;
/// Time beyond this, for each name, is waste.
constexpr Nanos kFairDemangleTime = 200'000;
/// For a source that has had a runaway, so that its allowance covers more of them.
constexpr Nanos kShortDemangleLimit = 4 * kMillisecond;
constexpr Nanos kWasteOfDeadWorker = 50 * kMillisecond;
constexpr std::size_t kMostQueued = 1024;
constexpr std::size_t kMostRunawayBytes = 256U << 10U;

std::size_t entry_bytes(const std::string& name) {
  return name.size() + 96;
}

/// A source that makes two of its names collide confuses only its own.
std::uint64_t cache_key(const std::string& name) {
  return std::hash<std::string>()(name);
}

}  // namespace

Nanos Demangler::Allowance::left(Nanos now) {
  const Nanos passed = std::min(now - std::exchange(as_of, now), kRefillTime);
  used = std::max<Nanos>(used - passed * (most / kMillisecond) / (kRefillTime / kMillisecond), 0);
  return most - used;
}

Demangler::~Demangler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

/// Returns whether the name now has its last form. If not, it is queued.
bool Demangler::resolve(SourceState& source, std::string& name) {
  const std::uint64_t key = cache_key(name);
  if (const auto found = source.cache.find(key); found != source.cache.end()) {
    found->second.last_use = ++clock_;
    if (!found->second.name.empty()) name = found->second.name;
    return true;
  }
  if (source.waste >= kMostWaste || runaways_.contains(name)) return true;
  if (source.queue.size() < kMostQueued && source.queue.try_emplace(key, name).second)
    source.memory += entry_bytes(name);
  return false;
}

std::vector<std::size_t> Demangler::demangle(Source from, std::span<std::string* const> names,
                                             bool until_done) {
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (symbols::is_mangled(*names[i])) missing.push_back(i);
  }
  if (missing.empty()) return missing;

  std::unique_lock lock(mutex_);
  std::shared_ptr<SourceState>& slot = sources_[from.id];
  if (!slot) slot = std::make_shared<SourceState>(SourceState{.owner = from.owner});
  const std::shared_ptr<SourceState> source = slot;
  const std::uint64_t failures = failures_;
  ++source->callers;
  while (true) {
    std::erase_if(missing, [&](std::size_t i) { return resolve(*source, *names[i]); });
    if (missing.empty() || failures_ != failures || source->forgotten) break;
    shrink();
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    work_.notify_one();
    if (until_done) {
      changed_.wait_for(lock, std::chrono::milliseconds(100));  // shrink() may empty the queue.
    } else if (!wait_briefly(*source, lock)) {
      break;
    }
  }
  --source->callers;
  shrink();
  return missing;
}

/// Returns false if an allowance is used up.
bool Demangler::wait_briefly(SourceState& source, std::unique_lock<std::mutex>& lock) {
  const auto allowances = [&] {
    return std::array{&source.waiting, &all_waiting_,
                      &owners_waiting_.try_emplace(source.owner, Allowance{kOwnerWaiting}).first->second};
  };
  const Nanos start = os::monotonic_now();
  for (auto owner = owners_waiting_.begin(); owner != owners_waiting_.end();)
    owner = owner->second.left(start) == kOwnerWaiting ? owners_waiting_.erase(owner) : std::next(owner);
  Nanos left = INT64_MAX;
  for (Allowance* allowance : allowances()) left = std::min(left, allowance->left(start));
  if (left < kMillisecond * 10) return false;
  changed_.wait_for(lock, std::chrono::nanoseconds(left));
  const Nanos now = os::monotonic_now();
  for (Allowance* allowance : allowances()) {
    allowance->left(now);
    allowance->used = std::min(allowance->used + (now - start), allowance->most);
  }
  return true;
}

void Demangler::forget(std::uint64_t source) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = sources_.extract(source)) entry.mapped()->forgotten = true;
}

std::size_t Demangler::memory() {
  const std::lock_guard lock(mutex_);
  return total_memory();
}

std::size_t Demangler::total_memory() const {
  std::size_t total = runaway_bytes_;
  for (const auto& [id, source] : sources_) total += source->memory;
  return total;
}

void Demangler::drop_queue(SourceState& source, std::size_t keep) {
  while (source.queue.size() > keep)
    source.memory -= entry_bytes(source.queue.extract(source.queue.begin()).mapped());
}

void Demangler::shrink() {
  while (total_memory() > kMostMemory) {
    SourceState& source = *std::ranges::max_element(sources_, {}, [](const auto& entry) {
                             return entry.second->memory;
                           })->second;
    if (source.cache.size() < source.queue.size()) {
      drop_queue(source, source.queue.size() / 2);
      continue;
    }
    std::vector<std::uint64_t> uses;
    for (const auto& [key, cached] : source.cache) uses.push_back(cached.last_use);
    const auto middle = uses.begin() + static_cast<std::ptrdiff_t>((uses.size() - 1) / 2);
    std::ranges::nth_element(uses, middle);
    std::erase_if(source.cache, [&](const auto& entry) {
      if (entry.second.last_use > *middle) return false;
      source.memory -= entry_bytes(entry.second.name);
      return true;
    });
    source.cache.rehash(0);
  }
}

/// Those who have wasted least come first, then those for whom somebody waits, and equals take turns.
std::shared_ptr<Demangler::SourceState> Demangler::next_source() {
  std::map<std::uint32_t, Nanos> owners_waste;
  for (const auto& [id, source] : sources_) owners_waste[source->owner] += source->waste;
  const auto rank = [&](const SourceState& source) {
    return std::tuple(owners_waste[source.owner] / kDemangleLimit, source.waste / kDemangleLimit,
                      source.callers == 0, source.last_turn);
  };
  std::shared_ptr<SourceState> next;
  for (const auto& [id, source] : sources_) {
    if (!source->queue.empty() && (!next || rank(*source) < rank(*next))) next = source;
  }
  return next;
}

void Demangler::accept(SourceState& source, const DemangleRequest& request, const DemangleReply& reply) {
  const auto settle = [&](const std::string& mangled, std::string name) {
    const std::uint64_t key = cache_key(mangled);
    if (source.queue.erase(key) != 0) source.memory -= entry_bytes(mangled);
    if (name == mangled) name = std::string();
    const auto [entry, added] = source.cache.try_emplace(key, Cached{std::move(name), ++clock_});
    if (added) source.memory += entry_bytes(entry->second.name);
  };
  const auto note_runaway = [&](const std::string& name) {
    source.had_runaway = true;
    if (runaway_bytes_ > kMostRunawayBytes) runaways_.clear();
    if (runaways_.empty()) runaway_bytes_ = 0;
    if (runaways_.insert(name).second) runaway_bytes_ += entry_bytes(name);
  };

  const std::size_t count = reply.names.size();
  if (count == 0 || count > request.names.size()) {
    source.waste += std::clamp(reply.cpu_time, kWasteOfDeadWorker, kMostWaste);
    source.batch_size = std::max<std::size_t>(request.names.size() / 2, 1);
    if (request.names.size() == 1) {
      settle(request.names[0], {});
      note_runaway(request.names[0]);
      source.batch_size = SIZE_MAX;
    }
  } else {
    for (std::size_t i = 0; i < count; ++i) settle(request.names[i], text::cut_name(reply.names[i]));
    if (reply.last_ran_away) note_runaway(request.names[count - 1]);
    const Nanos fair = static_cast<Nanos>(count) * kFairDemangleTime;
    const Nanos taken = std::clamp<Nanos>(reply.cpu_time, 0, kMostWaste + fair);
    // Quick names make up for a slow moment of the machine's, but not for runaways.
    source.waste = std::max<Nanos>(source.waste + taken - fair, source.had_runaway ? source.waste : 0);
    if (reply.last_ran_away) source.waste += fair;
  }
  if (source.waste >= kMostWaste) drop_queue(source, 0);
  shrink();
}

void Demangler::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const std::shared_ptr<SourceState> source = next_source();
    if (!source) {
      work_.wait(lock);
      continue;
    }
    source->last_turn = ++clock_;
    DemangleRequest request{.limit = source->had_runaway ? kShortDemangleLimit : kDemangleLimit};
    std::size_t bytes = 0;
    for (const auto& [key, name] : source->queue) {
      if (request.names.size() == source->batch_size || bytes > kDemangleBatchBytes) break;
      bytes += request.names.emplace_back(name).size();
    }
    lock.unlock();
    const std::optional<DemangleReply> reply = call_(request, source->owner);
    lock.lock();
    if (reply) {
      accept(*source, request, *reply);
    } else {
      ++failures_;
      for (const auto& [id, other] : sources_) drop_queue(*other, 0);
    }
    changed_.notify_all();
  }
}

}  // namespace pmc::code
