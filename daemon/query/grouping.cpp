// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/grouping.h"

#include <bit>

namespace pmc::query {
namespace {

std::uint64_t address_of(const void* name) {
  return std::bit_cast<std::uintptr_t>(name);
}

}  // namespace

void Grouping::begin(const SelectedRun& run, WallTime step) {
  // A signature leaves out what is the same for a whole window. It has a thread's address, which lasts only
  // for that window.
  if (((fields_ & kRunField) != 0 && run_ != &run) || ((fields_ & kTimeField) != 0 && step_ != step) ||
      (fields_ & kThreadField) != 0) {
    forget_signatures();
  }
  run_ = &run;
  step_ = step;
}

Grouping::Signature Grouping::signature_of(const Hit& hit) const {
  const auto reads = [&](unsigned field) { return (fields_ & field) != 0; };
  Signature signature{};
  if (reads(kModuleField)) signature[0] = address_of(hit.module);
  if (reads(kCodeField)) signature[0] = address_of(hit.code);
  if (reads(kOwnerField)) signature[1] = address_of(hit.owner);
  if (reads(kStateField | kWaitField)) {
    signature[2] = static_cast<unsigned>(hit.state.mode) << 24U |
                   static_cast<unsigned>(hit.state.context) << 16U |
                   static_cast<unsigned>(hit.state.flags) << 8U;
  }
  if (hit.unsampled()) signature[2] |= 2U;
  if (hit.has_offset && reads(kOffsetField)) {
    signature[2] |= 4U;
    signature[3] = bucket_in_function(hit, reads(kLineField) ? 1 : bucket_);
  }
  if (reads(kLevelField)) signature[6] = static_cast<std::uint64_t>(hit.operation->key.outcome);
  if (hit.thread == nullptr) return signature;
  signature[2] |= 1U;
  if (reads(kPidField)) signature[4] = hit.thread->pid;
  if (reads(kThreadField)) signature[4] = address_of(hit.thread);
  if (reads(kCpuField)) signature[5] = hit.cpu;
  if (reads(kTargetField)) {
    signature[6] = address_of(hit.target.code);
    signature[7] = hit.target.offset;
  }
  if (reads(kDataField)) signature[7] = hit.operation->key.data;
  return signature;
}

std::size_t Grouping::row_by_labels(const LabelInput& input) {
  std::vector<Label> labels;
  labels.reserve(keys_.size() + (relabel_ ? 1 : 0));
  for (const Key* key : keys_) labels.push_back(label_of(*key, input));
  if (relabel_) relabel_(input, labels);
  const std::size_t row =
      row_index_.find_or_add(hash_of(labels), [&](std::uint32_t known) { return rows_[known] == labels; });
  if (row == rows_.size()) rows_.push_back(std::move(labels));
  return row;
}

const void* Grouping::deciding_name(const Module* module, const Code* code) const {
  if (fields_ == kModuleField) return module;
  return (fields_ & ~kModuleField) == kCodeField ? code : nullptr;
}

template <typename MakeHit>
std::size_t Grouping::row_by_name(const void* name, const MakeHit& make_hit) {
  const std::uint32_t at = name_index_.find_or_add(
      address_of(name), [&](std::uint32_t known) { return known_names_[known].first == name; });
  if (at == known_names_.size())
    known_names_.emplace_back(name, row_by_labels({make_hit(), *run_, step_, bucket_}));
  return known_names_[at].second;
}

std::size_t Grouping::row_of(const Hit& hit, const Caller& caller) {
  const void* name = deciding_name(caller.code->module, caller.code);
  return name != nullptr ? row_by_name(name, [&] { return hit.in(caller); }) : row_of(hit.in(caller));
}

std::size_t Grouping::row_of(const Hit& hit) {
  if (const void* name = deciding_name(hit.module, hit.code)) return row_by_name(name, [&] { return hit; });
  const Signature signature = signature_of(hit);
  if (last_ < known_.size() && known_[last_].first == signature) return known_[last_].second;
  std::uint64_t hash = 0;
  for (const std::uint64_t part : signature) hash = mix(hash, part);
  last_ =
      known_index_.find_or_add(hash, [&](std::uint32_t known) { return known_[known].first == signature; });
  if (last_ == known_.size()) known_.emplace_back(signature, row_by_labels({hit, *run_, step_, bucket_}));
  return known_[last_].second;
}

void Grouping::forget_signatures() {
  known_.clear();
  known_index_ = {};
  known_names_ = decltype(known_names_)();
  name_index_ = {};
}

std::vector<std::vector<Label>> Grouping::take_labels() {
  forget_signatures();
  row_index_ = {};
  return std::move(rows_);
}

}  // namespace pmc::query
