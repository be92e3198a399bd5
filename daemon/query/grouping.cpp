// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/grouping.h"

#include <bit>

namespace pmc::query {
namespace {

constexpr std::uint64_t kHashMultiplier = 0x9E3779B97F4A7C15U;

std::uint64_t number_of(const void* name) {
  return std::bit_cast<std::uintptr_t>(name);
}

}  // namespace

std::size_t Grouping::Hash::operator()(const Likeness& likeness) const {
  std::uint64_t hash = 0;
  for (const std::uint64_t part : likeness) hash = (std::rotl(hash, 23) ^ part) * kHashMultiplier;
  return hash;
}

std::size_t Grouping::Hash::operator()(const std::vector<Label>& labels) const {
  std::uint64_t hash = 0;
  for (const Label& label : labels)
    hash = (std::rotl(hash, 23) ^ std::hash<Label>()(label)) * kHashMultiplier;
  return hash;
}

Grouping::Grouping(Keys keys, std::uint64_t bucket)
    : keys_(std::move(keys)), traits_(traits_of(keys_)), bucket_(bucket) {}

void Grouping::begin(const SourceRun& run, WallTime step) {
  // A likeness leaves out what is the same for a whole slice. A thread is only known within its own.
  if (((traits_ & kRunTrait) != 0 && run_ != &run) || ((traits_ & kStepTrait) != 0 && step_ != step) ||
      (traits_ & kThreadTrait) != 0) {
    known_.clear();
  }
  run_ = &run;
  step_ = step;
}

void Grouping::set_relabel(Relabel relabel) {
  relabel_ = std::move(relabel);
  recent_modules_ = {};
  known_.clear();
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

std::size_t Grouping::row_of(const Hit& hit) {
  const bool by_module = traits_ == kModuleTrait;
  if (const std::size_t* row = by_module ? recent_modules_.find(number_of(hit.module)) : nullptr) return *row;
  const auto [known, added] = known_.try_emplace(likeness_of(hit));
  if (added) {
    std::vector<Label> labels;
    labels.reserve(keys_.size());
    for (const Key* key : keys_) labels.push_back(key->label({hit, *run_, step_, bucket_}));
    if (relabel_) relabel_(hit, labels);
    known->second = rows_.try_emplace(std::move(labels), rows_.size()).first->second;
  }
  if (by_module) recent_modules_.keep(number_of(hit.module), known->second);
  return known->second;
}

std::vector<std::vector<Label>> Grouping::take_labels() {
  known_ = {};
  std::vector<std::vector<Label>> labels(rows_.size());
  while (!rows_.empty()) {
    auto row = rows_.extract(rows_.begin());
    labels[row.mapped()] = std::move(row.key());
  }
  return labels;
}

}  // namespace pmc::query
