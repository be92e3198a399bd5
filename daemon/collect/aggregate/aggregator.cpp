// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/aggregator.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace pmc::aggregate {
namespace {

std::uint64_t hash_of(const void* pointer) {
  return mix(0, reinterpret_cast<std::uintptr_t>(pointer));
}

std::uint64_t hash_of(const Place& place) {
  return mix(hash_of(place.image->get()), place.offset);
}

std::uint64_t hash_of(const CountKey& key) {
  const std::uint64_t kinds = std::uint64_t{key.event} << 24U | static_cast<std::uint64_t>(key.mode) << 16U |
                              static_cast<std::uint64_t>(key.context) << 8U | key.flags;
  return mix(
      mix(mix(0, std::uint64_t{key.task} << 32U | key.frame), std::uint64_t{key.cpu} << 32U | key.stack),
      kinds);
}

bool alike(const Operation& a, const Operation& b) {
  return a.count.key == b.count.key && a.outcome == b.outcome && a.target == b.target && a.data == b.data &&
         (a.latency == 0) == (b.latency == 0);
}

/// A branch may lie in another mode than its sample.
CountKey key_of(const SampledOperation& operation, const Sample& sample) {
  const Mode mode = is_kernel_address(operation.instruction) ? Mode::kernel : Mode::user;
  CountKey key{.cpu = sample.cpu, .event = sample.event, .mode = mode};
  if (mode == sample.mode) {
    key.context = sample.context;
    key.flags = sample.flags;
  } else if (mode == Mode::user) {
    key.context = Context::task;
  }
  return key;
}

}  // namespace

std::uint32_t Aggregator::intern(const std::shared_ptr<const Task>& task) {
  const std::uint32_t at = task_index_.find_or_add(
      hash_of(task.get()), [&](std::uint32_t known) { return tasks_[known] == task; });
  if (at == tasks_.size()) task_bytes_ += bytes_of(*tasks_.emplace_back(task));
  return at;
}

std::uint32_t Aggregator::intern(const Place& place) {
  std::vector<CodeLocation>& locations = tally_.locations;
  const std::uint32_t at = place_index_.find_or_add(hash_of(place), [&](std::uint32_t known) {
    return locations[known].offset == place.offset && locations[known].image == *place.image;
  });
  if (at == locations.size()) locations.push_back({*place.image, place.offset});
  return at;
}

// The images of a stack are held by the window's locations, so no other can come to have their addresses.
std::uint32_t Aggregator::intern(const Callers& callers) {
  scratch_.truncated = callers.truncated;
  scratch_.frames.clear();
  for (const CodeLocation& place : callers.locations) scratch_.frames.push_back(intern(place));
  if (!callers.fingerprint) return intern_stack(callers.outer);
  Fingerprint whole = *callers.fingerprint;
  if (!scratch_.frames.empty()) {
    words_.assign(whole.begin(), whole.end());
    words_.insert(words_.end(), scratch_.frames.begin(), scratch_.frames.end());
    words_.push_back(UINT64_MAX);  // No list of outer callers ends so.
    whole = fingerprint_of(words_);
  }
  const std::uint32_t at = fingerprint_index_.find_or_add(
      whole[0], [&](std::uint32_t known) { return fingerprints_[known].first == whole; });
  if (at == fingerprints_.size()) {
    fingerprints_.emplace_back(whole, intern_stack(callers.outer));
    stack_bytes_ += sizeof fingerprints_.back();
  }
  return fingerprints_[at].second;
}

std::uint32_t Aggregator::intern_stack(std::span<const Place> outer) {
  for (const Place& place : outer) place_index_.prefetch_slot(hash_of(place));
  for (const Place& place : outer) place_index_.prefetch_entry(hash_of(place), tally_.locations);
  for (const Place& place : outer) scratch_.frames.push_back(intern(place));
  const std::uint64_t hash = XXH3_64bits(scratch_.frames.data(), std::span(scratch_.frames).size_bytes());
  std::vector<Stack>& stacks = tally_.window.stacks;
  const std::uint32_t at =
      stack_index_.find_or_add(hash, [&](std::uint32_t known) { return stacks[known] == scratch_; });
  if (at == stacks.size()) stack_bytes_ += bytes_of(stacks.emplace_back(scratch_));
  return at;
}

std::uint32_t Aggregator::add(const Sample& sample, const std::shared_ptr<const Task>& task,
                              CodeLocation place, const Callers* callers) {
  const std::uint64_t hash = hash_of(Place{&place.image, place.offset});
  place_index_.prefetch_slot(hash);
  const CountKey key{.task = intern(task),
                     .stack = callers != nullptr ? intern(*callers) : kNoStack,
                     .cpu = sample.cpu,
                     .event = sample.event,
                     .mode = sample.mode,
                     .context = sample.context,
                     .flags = sample.flags};
  waiting_.push_back({std::move(place), key, sample.weight, hash, sample.repeats});
  if (keep_rows_) {
    tally_.rows.push_back({sample.time, sample.tsc, sample.sequence,
                           sample.mode == Mode::user ? sample.pc : 0, sample.weight, 0, sample.counters,
                           sample.repeats});
  }
  if (waiting_.size() == kMostWaiting) count_waiting();
  return key.stack;
}

void Aggregator::add(const Unsampled& unsampled, const std::shared_ptr<const Task>& task,
                     const CodeLocation& place) {
  unsampled_.push_back(
      {{.task = intern(task), .frame = intern(place), .event = unsampled.event}, 0, unsampled.total});
}

void Aggregator::count_waiting() {
  std::vector<Count>& counts = tally_.window.counts;
  for (const Waiting& each : waiting_) place_index_.prefetch_entry(each.hash, tally_.locations);
  for (Waiting& each : waiting_) {
    each.key.frame = intern(each.place);
    each.hash = hash_of(each.key);
    count_index_.prefetch_slot(each.hash);
  }
  for (const Waiting& each : waiting_) count_index_.prefetch_entry(each.hash, counts);
  std::size_t row = tally_.rows.size() - waiting_.size();
  for (const Waiting& each : waiting_) {
    const std::uint32_t at = count_index_.find_or_add(
        each.hash, [&](std::uint32_t known) { return counts[known].key == each.key; });
    if (at == counts.size()) counts.push_back({each.key});
    counts[at].samples += each.repeats;
    counts[at].total += each.weight;
    counts[at].squares += static_cast<double>(each.weight) * static_cast<double>(each.weight) / each.repeats;
    if (keep_rows_) tally_.rows[row++].count = at;
  }
  waiting_.clear();
  bytes_ = flat_bytes_of(tally_) + stack_bytes_ + task_bytes_;
}

void Aggregator::add_operations(const Sample& sample, const std::shared_ptr<const Task>& task,
                                std::span<const OperationLocations> locations, std::uint32_t stack) {
  auto branches_left = static_cast<std::uint64_t>(
      std::ranges::count_if(sample.operations, is_branch, &SampledOperation::outcome));
  std::uint64_t weight_left = sample.weight;
  std::vector<Operation>& sums = tally_.window.operations;
  for (std::size_t i = 0; i < locations.size(); ++i) {
    const SampledOperation& sampled = sample.operations[i];
    Operation one{{key_of(sampled, sample), 1, sample.weight}, sampled.outcome, 0, 0, sampled.latency};
    one.count.key.task = intern(task);
    one.count.key.frame = intern(locations[i].instruction);
    if (is_branch(sampled.outcome)) {
      one.target = intern(locations[i].target);
      one.count.total = weight_left / branches_left--;
      weight_left -= one.count.total;
    } else {
      one.count.key.stack = stack;
      if (!is_kernel_address(sampled.operand)) one.data = sampled.operand;
    }
    const std::uint32_t at =
        operation_index_.find_or_add(mix(mix(hash_of(one.count.key), one.target), one.data),
                                     [&](std::uint32_t known) { return alike(sums[known], one); });
    if (at == sums.size()) sums.push_back({{one.count.key}, one.outcome, one.target, one.data});
    sums[at].count.samples += 1;
    sums[at].count.total += one.count.total;
    // A sample's branches are not independent, so together they are as sure as that one sample.
    sums[at].count.squares += static_cast<double>(one.count.total) * static_cast<double>(sample.weight);
    sums[at].latency += one.latency;
  }
}

Tally Aggregator::take() {
  count_waiting();
  Aggregator old = std::exchange(*this, Aggregator(keep_rows_));
  // The next window is likely to be alike, and growing a table copies it.
  tally_.window.counts.reserve(old.tally_.window.counts.size() * 5 / 4);
  tally_.locations.reserve(old.tally_.locations.size() * 5 / 4);
  std::ranges::copy(old.unsampled_, std::back_inserter(old.tally_.window.counts));
  old.tally_.window.tasks.reserve(old.tasks_.size());
  for (const std::shared_ptr<const Task>& task : old.tasks_) old.tally_.window.tasks.push_back(*task);
  return std::move(old.tally_);
}

}  // namespace pmc::aggregate
