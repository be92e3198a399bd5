// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/held_tables.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/os/clock.h"

namespace pmc::code {
namespace {

constexpr std::uint64_t kMiB = 1U << 20U;
constexpr std::uint64_t kLargestInMemory = 4 * kMiB;

Room room_of(const HeldTable& table) {
  return {table.names->memory() + table.unwind_bytes, table.names->scratch_bytes(),
          table.names->scratch_file() < 0 ? 0U : 1U};
}

}  // namespace

HeldTables::HeldTables(bool with_unwind_tables) : most_memory_((with_unwind_tables ? 48 : 12) * kMiB) {}

std::shared_ptr<const symbols::NameTable> HeldTables::copy_in(const symbols::Bytes& table,
                                                              std::string module_name) {
  std::uint64_t memory = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, entry] : entries_) memory += room_of(entry.table)[0];
  }
  // The second half of the memory is kept for the many small tables.
  if (table.size() <= kLargestInMemory && memory + table.size() <= most_memory_ / 2) {
    return std::make_shared<const symbols::NameTable>(symbols::Bytes(table.text(0, table.size())),
                                                      std::move(module_name));
  }
  symbols::Scratch copy;
  copy.set_spill_above(32U << 10U);
  copy.append(table);
  return std::make_shared<const symbols::NameTable>(std::move(copy).finish(), std::move(module_name));
}

/// Scratch takes at most half of the room that its filesystem has for it, and a quarter of the descriptors.
TableBudget HeldTables::present_budget() {
  std::uint64_t held = 0;
  std::shared_ptr<const symbols::NameTable> in_scratch;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, entry] : entries_) {
      held += entry.table.names->scratch_bytes();
      if (entry.table.names->scratch_file() >= 0) in_scratch = entry.table.names;
    }
  }
  std::uint64_t scratch = 2048 * kMiB;
  if (struct statvfs disk{};
      in_scratch && fstatvfs(in_scratch->scratch_file(), &disk) == 0 && disk.f_blocks > 0)
    scratch = std::clamp<std::uint64_t>((disk.f_bavail * disk.f_frsize + held) / 2, 32 * kMiB, scratch);
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const std::uint64_t files = std::min<rlim_t>(descriptors.rlim_cur / 4, 1024);
  return {.all = {most_memory_, scratch, files}, .idle = {most_memory_ / 2, scratch / 8, files / 2}};
}

void HeldTables::enforce_budget() {
  const TableBudget budget = present_budget();
  std::vector<Entry> dropped;  // They outlast the lock.
  const std::lock_guard lock(mutex_);
  std::vector<TableCost> costs;
  for (const auto& [id, entry] : entries_) {
    costs.push_back({id, entry.table.owner, entry.table.identity, room_of(entry.table), entry.use.last_sample,
                     entry.use.idle});
  }
  for (const TableId id : choose_evictions(std::move(costs), budget, newest_))
    dropped.push_back(std::move(entries_.extract(id).mapped()));
}

void HeldTables::hold(TableId id, HeldTable table) {
  Entry entry{std::move(table), {id, os::monotonic_now()}};
  {
    const std::lock_guard lock(mutex_);
    std::swap(entries_[id], entry);
    newest_ = id;
  }
  enforce_budget();
}

std::vector<TableId> HeldTables::trim(const std::vector<FileUse>& files, Nanos now) {
  std::vector<TableId> expired;
  std::unique_lock lock(mutex_);
  for (const FileUse& file : files) {
    const auto found = entries_.find(file.id);
    if (found == entries_.end()) continue;
    found->second.use = file;
    if (file.idle && file.last_sample < now - kScratchLifetime &&
        found->second.table.names->scratch_file() >= 0)
      expired.push_back(file.id);
  }
  lock.unlock();
  for (const TableId id : expired) forget(id);
  enforce_budget();

  std::vector<TableId> gone;
  lock.lock();
  for (const FileUse& file : files) {
    if (!entries_.contains(file.id)) gone.push_back(file.id);
  }
  std::ranges::sort(gone);
  return gone;
}

HeldTable HeldTables::find(TableId id) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  return found != entries_.end() ? found->second.table : HeldTable();
}

bool HeldTables::replace_names(TableId id, std::shared_ptr<const symbols::NameTable> names) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    if (found == entries_.end()) return false;
    found->second.table.names.swap(names);
    newest_ = id;
  }
  enforce_budget();
  return true;
}

void HeldTables::forget(TableId id) {
  std::unique_lock lock(mutex_);
  const auto forgotten = entries_.extract(id);
  lock.unlock();
}

}  // namespace pmc::code
