// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/backlog.h"

#include <pmcsample/stacks.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace pmc::collect {
namespace {

std::size_t footprint(const Record& record) {
  if (const auto* sample = std::get_if<Sample>(&record)) {
    const SampledStack* stack = sample->stack.get();
    const std::size_t of_stack =
        stack == nullptr
            ? 0
            : sizeof *stack + 8 * (stack->kernel.size() + stack->user.size()) + stack->slice.size();
    return sizeof record + 8 * sample->counters.size() + of_stack +
           sizeof(SampledOperation) * sample->operations.size();
  }
  if (const auto* mapping = std::get_if<Mapping>(&record)) return sizeof record + mapping->path.size();
  return sizeof record;
}

bool is_accounting(const Record& record) {
  return std::holds_alternative<Loss>(record) || std::holds_alternative<Throttle>(record) ||
         std::holds_alternative<Starvation>(record) || std::holds_alternative<Disturbance>(record) ||
         std::holds_alternative<Unsampled>(record);
}

}  // namespace

void Backlog::admit(Record& record) {
  const auto* sample = std::get_if<Sample>(&record);
  if (sample != nullptr && sample->stack && bytes_ >= most_bytes_ / 8 * 7) {
    // A sample with a cut stack is worth more than none.
    std::vector<std::byte>& slice = sample->stack->slice;
    if (slice.size() > sizeof(pmcs_registers))
      slice = std::vector(slice.begin(), slice.begin() + sizeof(pmcs_registers));
  }
  if (sample != nullptr && bytes_ >= most_bytes_) {
    const Loss none_yet{sample->time, sample->event, LossReason::queue_full, 0};
    losses_.try_emplace(sample->event, none_yet).first->second.samples += 1;
  } else if (bytes_ >= 2 * most_bytes_ && !is_accounting(record)) {
    sideband_loss_ = {std::min(time_of(record), sideband_loss_ ? sideband_loss_->time : INT64_MAX)};
  } else {
    bytes_ += footprint(record);
    waiting_.records.push_back(std::move(record));
  }
}

void Backlog::push(Batch batch) {
  std::size_t bytes = 0;
  for (const Record& record : batch.records) bytes += footprint(record);
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.records.empty()) {
      bytes_ = bytes;  // One round is bounded by the rings.
      waiting_.records = std::move(batch.records);
    } else {
      for (Record& record : batch.records) admit(record);
    }
    std::move(batch.actions.begin(), batch.actions.end(), std::back_inserter(waiting_.actions));
    waiting_.complete = batch.complete;
    fresh_ = true;
  }
  pushed_.notify_one();
}

bool Backlog::congested() const {
  const std::lock_guard lock(mutex_);
  return bytes_ >= most_bytes_;
}

Batch Backlog::take() {
  std::unique_lock lock(mutex_);
  pushed_.wait(lock, [this] { return fresh_; });
  fresh_ = false;
  bytes_ = 0;
  for (const auto& [event, loss] : std::exchange(losses_, {})) waiting_.records.emplace_back(loss);
  if (sideband_loss_) waiting_.records.emplace_back(*std::exchange(sideband_loss_, std::nullopt));
  return std::exchange(waiting_, {});
}

}  // namespace pmc::collect
