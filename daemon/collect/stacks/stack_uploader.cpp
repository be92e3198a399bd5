// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/stack_uploader.h"

#include <algorithm>

#include "base/os/clock.h"
#include "code/unwind/table.h"

namespace pmc::collect {
namespace {

constexpr Nanos kRefreshEvery = 20 * kMillisecond;
constexpr Nanos kRetryUploadAfter = kSecond;
constexpr Nanos kUploadIdleAfter = kMinute;
constexpr std::size_t kMostUploadsKept = 16;

/// IDs and generations are never 0.
std::uint32_t next_id(std::uint32_t& last) {
  return last = last % UINT32_MAX + 1;
}

}  // namespace

const StackUploader::Range* StackUploader::Upload::find(std::uint64_t address) const {
  const auto found =
      std::upper_bound(ranges.begin(), ranges.end(), address,
                       [](std::uint64_t wanted, const Range& range) { return wanted < range.end; });
  return found != ranges.end() && found->start <= address ? &*found : nullptr;
}

const StackUploader::Upload* StackUploader::upload_of(const Sample& sample) {
  const auto process = processes_.find(sample.pid);
  if (process == processes_.end()) return nullptr;
  process->second.sampled = sample.time;
  for (const Upload& upload : process->second.uploads) {
    if (upload.generation == sample.stack->generation) return &upload;
  }
  return nullptr;
}

void StackUploader::refresh(const Sample& sample) {
  const std::shared_ptr<source::Device> device = device_.lock();
  const process::Process* known = device ? attribution_.process_of(sample) : nullptr;
  if (known == nullptr) return;
  Process& process = processes_[sample.pid];
  process.sampled = sample.time;
  if (sample.time < process.refresh_after) return;
  process.refresh_after = sample.time + kRefreshEvery;

  Upload upload{.space = known->generation};
  const Unwinding generated{.known = attribution_.follows_frame_pointers(*known, sample.time) &&
                                     !attribution_.runtimes().walks_generated_code(sample.pid, sample.time)};
  for (const process::Range* range : known->space.walkable()) {
    const Unwinding unwinding = range->image ? rules_.of(range->image, sample.time, false) : generated;
    if (!unwinding.known || !known->is_sure_of(*range, sample.time)) continue;
    upload.ranges.push_back({range->start, range->end, range->offset, unwinding.table});
    upload.has_generated_code = upload.has_generated_code || !range->image;
  }
  const bool same_run =
      process.key.start_time == sample.stack->start_time && process.key.exec_id == sample.stack->exec_id;
  if (process.in_module && same_run && process.uploads.back().ranges == upload.ranges) return;

  upload.generation = next_id(last_id_);
  if (!send(*device, sample, upload)) {
    process.refresh_after = sample.time + kRetryUploadAfter;
    forget(sample.pid);
    return;
  }
  if (!process.uploads.empty()) process.uploads.back().replaced = os::monotonic_now();
  if (process.uploads.size() >= kMostUploadsKept) process.uploads.pop_front();
  process.uploads.push_back(std::move(upload));
  process.key = {sample.stack->start_time, sample.stack->exec_id};
  process.in_module = true;
}

bool StackUploader::send(const source::Device& device, const Sample& sample, const Upload& upload) {
  std::vector<pmcs_range> ranges;
  for (const Range& range : upload.ranges) {
    const std::uint32_t id = range.table ? send(device, range.table, sample.time) : PMCS_FRAME_POINTERS;
    if (id != 0 || !range.table) ranges.push_back({range.start, range.end, range.offset, id});
  }
  pmcs_ranges_upload request{.size = sizeof request,
                             .tgid = sample.pid,
                             .key = {sample.stack->start_time, sample.stack->exec_id},
                             .generation = upload.generation,
                             .count = static_cast<std::uint32_t>(ranges.size()),
                             .ranges = source::pointer_bits(ranges.data())};
  return device.try_call(PMCS_IOC_SET_RANGES, &request);
}

std::uint32_t StackUploader::send(const source::Device& device,
                                  const std::shared_ptr<const unwind::Table>& table, Nanos now) {
  ModuleTable& sent = tables_[table.get()];
  if (!sent.table || (sent.id == 0 && now >= sent.used + kRetryUploadAfter)) {
    pmcs_table_upload request{.size = sizeof request,
                              .id = next_id(last_id_),
                              .data = source::pointer_bits(table->bytes().data()),
                              .bytes = table->bytes().size()};
    sent = {table, device.try_call(PMCS_IOC_ADD_TABLE, &request) ? request.id : 0, now};
  }
  return sent.id;
}

void StackUploader::drop(unsigned long request, std::uint32_t id) {
  pmcs_drop dropped{.size = sizeof dropped, .id = id};
  if (const auto device = device_.lock()) device->try_call(request, &dropped);
}

void StackUploader::forget(std::uint32_t pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end() || !std::exchange(found->second.in_module, false)) return;
  drop(PMCS_IOC_DROP_RANGES, pid);
  found->second.uploads.back().replaced = os::monotonic_now();
}

void StackUploader::expire(Nanos now) {
  for (auto& [pid, process] : processes_) {
    if (process.sampled < now - kUploadIdleAfter) forget(pid);
    std::erase_if(process.uploads, [now](const Upload& upload) { return upload.replaced < now - kSecond; });
    for (const Upload& upload : process.uploads) {
      for (const Range& range : upload.ranges) {
        const auto sent = tables_.find(range.table.get());
        if (sent != tables_.end() && sent->second.id != 0) sent->second.used = now;
      }
    }
  }
  std::erase_if(processes_, [now](const auto& entry) {
    return entry.second.uploads.empty() && entry.second.refresh_after < now;
  });
  std::erase_if(tables_, [this, now](const auto& entry) {
    const bool idle = entry.second.used < now - kUploadIdleAfter / 6;
    if (idle && entry.second.id != 0) drop(PMCS_IOC_DROP_TABLE, entry.second.id);
    return idle;
  });
}

}  // namespace pmc::collect
