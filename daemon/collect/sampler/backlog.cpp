// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/backlog.h"

#include <pmcsample/stacks.h>

#include <algorithm>
#include <iterator>
#include <thread>
#include <utility>

#include "base/os/clock.h"

namespace pmc::collect {
namespace {

/// A flood makes thousands of rounds a second, and each batch has a cost of its own for the counting thread.
constexpr Nanos kLeastBetweenTakes = 5 * kMillisecond;
constexpr std::size_t kAllocationBytes = 32;

template <typename Items>
std::size_t heap_bytes(const Items& items) {
  return items.empty() ? 0 : kAllocationBytes + items.capacity() * sizeof(typename Items::value_type);
}

std::size_t footprint(const Sample& sample) {
  const std::size_t own = sizeof(Record) + heap_bytes(sample.counters) + heap_bytes(sample.operations);
  const SampledStack* stack = sample.stack.get();
  if (stack == nullptr) return own;
  return own + kAllocationBytes + sizeof *stack + heap_bytes(stack->kernel) + heap_bytes(stack->user) +
         heap_bytes(stack->slice) + heap_bytes(stack->chain) + heap_bytes(stack->runtime.frames);
}

std::size_t footprint(const Record& record) {
  if (const auto* mapping = std::get_if<Mapping>(&record)) return sizeof record + heap_bytes(mapping->path);
  if (const auto* cgroup = std::get_if<NewCgroup>(&record)) return sizeof record + heap_bytes(cgroup->path);
  if (const auto* code = std::get_if<KernelCode>(&record)) return sizeof record + heap_bytes(code->name);
  return sizeof record;
}

bool is_accounting(const Record& record) {
  return std::holds_alternative<Loss>(record) || std::holds_alternative<Throttle>(record) ||
         std::holds_alternative<Starvation>(record) || std::holds_alternative<Disturbance>(record) ||
         std::holds_alternative<Unsampled>(record);
}

}  // namespace

bool Backlog::admit_sample(Sample& sample, bool bounded) {
  if (bounded && samples_.reach(most_bytes_)) {
    const Loss none_yet{sample.time, sample.event, LossReason::queue_full, 0};
    losses_.try_emplace(sample.event, none_yet).first->second.samples += sample.repeats;
    return false;
  }
  if (bounded && sample.stack && samples_.reach(most_bytes_ / 8 * 7)) {
    // A sample with a cut stack is worth more than none.
    std::vector<std::byte>& slice = sample.stack->slice;
    if (slice.size() > sizeof(pmcs_registers))
      slice = std::vector(slice.begin(), slice.begin() + sizeof(pmcs_registers));
  } else if (samples_.reach(most_bytes_ / 4)) {
    slices_.share(sample);
  }
  samples_.waiting += footprint(sample);
  return true;
}

bool Backlog::admit_sideband(const Record& record) {
  // Mappings give way first, since /proc can tell them again, and cannot tell of a process that has ended.
  const bool yields = std::holds_alternative<Mapping>(record) || std::holds_alternative<NewCgroup>(record);
  if (sideband_.reach(yields ? most_bytes_ / 8 * 3 : most_bytes_ / 2)) {
    floods_.lose(record);
    return false;
  }
  const std::size_t bytes = footprint(record);
  if (!floods_.admit(record, bytes)) return false;
  sideband_.waiting += bytes;
  return true;
}

void Backlog::admit(std::vector<Record>& records) {
  const bool bounded = samples_.waiting > 0;  // One part of a round is bounded by the source.
  auto kept = records.begin();
  for (Record& record : records) {
    auto* sample = std::get_if<Sample>(&record);
    if (sample != nullptr ? !admit_sample(*sample, bounded)
                          : !is_accounting(record) && !admit_sideband(record))
      continue;
    if (&*kept != &record) *kept = std::move(record);
    ++kept;
  }
  if (waiting_.records.empty() && kept == records.end()) {
    waiting_.records = std::move(records);
  } else {
    std::move(records.begin(), kept, std::back_inserter(waiting_.records));
  }
  records.clear();
}

void Backlog::push_part(std::vector<Record>& records) {
  const std::lock_guard lock(mutex_);
  admit(records);
}

void Backlog::push(Batch batch) {
  {
    const std::lock_guard lock(mutex_);
    admit(batch.records);
    std::move(batch.actions.begin(), batch.actions.end(), std::back_inserter(waiting_.actions));
    waiting_.complete = batch.complete;
    fresh_ = true;
  }
  pushed_.notify_one();
}

bool Backlog::congested() const {
  const std::lock_guard lock(mutex_);
  return samples_.reach(most_bytes_);
}

Batch Backlog::take() {
  std::unique_lock lock(mutex_);
  samples_.taken = sideband_.taken = 0;
  pushed_.wait(lock, [this] { return fresh_; });
  if (const Nanos early = next_take_ - os::monotonic_now(); early > 0 && waiting_.complete != INT64_MAX) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::nanoseconds(early));
    lock.lock();
  }
  fresh_ = false;
  slices_ = {};
  const Nanos now = os::monotonic_now();
  next_take_ = now + kLeastBetweenTakes;
  for (Bytes* bytes : {&samples_, &sideband_}) bytes->taken = std::exchange(bytes->waiting, 0);
  for (const auto& [event, loss] : std::exchange(losses_, {})) waiting_.records.emplace_back(loss);
  floods_.flush(now, waiting_.records);
  return std::exchange(waiting_, {});
}

}  // namespace pmc::collect
