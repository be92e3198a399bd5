// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/grouping.h"

#include <bit>

#include "store/contents.h"

namespace pmc::query {
namespace {

std::uint64_t number_of(const void* name) {
  return std::bit_cast<std::uintptr_t>(name);
}

/// Nothing is known of the CPU or the thread that took such events.
constexpr unsigned kSampledTraits = kPidTrait | kThreadTrait | kCpuTrait | kStateTrait;

bool is_unsampled(const Hit& hit) {
  return hit.module != nullptr && hit.module->kind == ModuleKind::unsampled;
}

}  // namespace

Grouping::Grouping(Keys keys, std::uint64_t bucket)
    : keys_(std::move(keys)), traits_(traits_of(keys_)), bucket_(bucket) {}

void Grouping::begin(const SelectedRun& run, WallTime step) {
  // A likeness leaves out what is the same for a whole window. A thread is only known within its own.
  if (((traits_ & kRunTrait) != 0 && run_ != &run) || ((traits_ & kTimeTrait) != 0 && step_ != step) ||
      (traits_ & kThreadTrait) != 0) {
    forget_likenesses();
  }
  run_ = &run;
  step_ = step;
}

void Grouping::set_relabel(Relabel relabel) {
  relabel_ = std::move(relabel);
  recent_modules_ = {};
  forget_likenesses();
}

Grouping::Likeness Grouping::likeness_of(const Hit& hit) const {
  const auto reads = [&](unsigned trait) { return (traits_ & trait) != 0; };
  Likeness likeness{};
  if (reads(kModuleTrait)) likeness[0] = number_of(hit.module);
  if (reads(kCodeTrait)) likeness[0] = number_of(hit.code);
  if (reads(kOwnerTrait)) likeness[1] = number_of(hit.owner);
  if (reads(kStateTrait)) {
    likeness[2] = static_cast<unsigned>(hit.state.mode) << 24U |
                  static_cast<unsigned>(hit.state.context) << 16U |
                  static_cast<unsigned>(hit.state.flags) << 8U;
  }
  if (is_unsampled(hit)) likeness[2] |= 2U;
  if (hit.thread == nullptr) return likeness;
  likeness[2] |= 1U;
  if (reads(kOffsetTrait)) likeness[3] = bucket_in_function(hit, reads(kLineTrait) ? 1 : bucket_);
  if (reads(kPidTrait)) likeness[4] = hit.thread->pid;
  if (reads(kThreadTrait)) likeness[4] = number_of(hit.thread);
  if (reads(kCpuTrait)) likeness[5] = hit.cpu;
  if (reads(kTargetTrait)) {
    likeness[6] = number_of(hit.target.code);
    likeness[7] = hit.target.offset;
  }
  if (reads(kLevelTrait)) likeness[6] = static_cast<std::uint64_t>(hit.operation->key.outcome);
  if (reads(kDataTrait)) likeness[7] = hit.operation->key.data;
  return likeness;
}

std::size_t Grouping::row_by_labels(const Hit& hit) {
  std::vector<Label> labels;
  labels.reserve(keys_.size() + (relabel_ ? 1 : 0));
  for (const Key* key : keys_) {
    const bool unknowable = is_unsampled(hit) && (key->traits & kSampledTraits) != 0;
    labels.push_back(unknowable ? Label(hit.module->name) : key->label({hit, *run_, step_, bucket_}));
  }
  if (relabel_) relabel_(hit, labels);
  const std::size_t row =
      row_index_.find_or_add(hash_of(labels), [&](std::uint32_t known) { return rows_[known] == labels; });
  if (row == rows_.size()) rows_.push_back(std::move(labels));
  return row;
}

std::size_t Grouping::row_of(const Hit& hit) {
  const bool by_module = traits_ == kModuleTrait;
  if (const std::size_t* row = by_module ? recent_modules_.find(number_of(hit.module)) : nullptr) return *row;
  const Likeness likeness = likeness_of(hit);
  std::uint64_t hash = 0;
  for (const std::uint64_t part : likeness) hash = mix(hash, part);
  const std::size_t at =
      known_index_.find_or_add(hash, [&](std::uint32_t known) { return known_[known].likeness == likeness; });
  if (at == known_.size()) known_.push_back({likeness, row_by_labels(hit)});
  if (by_module) recent_modules_.keep(number_of(hit.module), known_[at].row);
  return known_[at].row;
}

void Grouping::forget_likenesses() {
  known_.clear();
  known_index_ = {};
}

std::vector<std::vector<Label>> Grouping::take_labels() {
  forget_likenesses();
  return std::move(rows_);
}

}  // namespace pmc::query
