// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/hit_cache.h"

#include <bit>

#include "store/contents.h"

namespace pmc::query {
namespace {

std::uint64_t address_of(const void* name) {
  return std::bit_cast<std::uintptr_t>(name);
}

}  // namespace

void HitCache::begin(const SelectedRun& run, WallTime step) {
  // A thread is known by its address, which lasts only for its window.
  if (((fields_ & kRunField) != 0 && run_ != &run) || ((fields_ & kTimeField) != 0 && step_ != step) ||
      (fields_ & kThreadField) != 0) {
    clear();
  }
  run_ = &run;
  step_ = step;
}

void HitCache::clear() {
  signatures_.clear();
  values_.clear();
  index_ = {};
}

HitCache::Signature HitCache::signature_of(const Hit& hit) const {
  const auto reads = [&](unsigned field) { return (fields_ & field) != 0; };
  Signature signature{};
  if (reads(kModuleField)) signature[0] = address_of(hit.module);
  if (reads(kCodeField)) signature[0] = address_of(hit.code);
  if (reads(kOwnerField)) signature[1] = address_of(hit.owner);
  if (reads(kStateField)) {
    signature[2] = static_cast<unsigned>(hit.state.mode) << 24U |
                   static_cast<unsigned>(hit.state.context) << 16U |
                   static_cast<unsigned>(hit.state.flags) << 8U;
  }
  if (hit.unsampled()) signature[2] |= 2U;
  if (hit.thread == nullptr) return signature;
  signature[2] |= 1U;
  if (reads(kOffsetField)) signature[3] = bucket_in_function(hit, reads(kLineField) ? 1 : bucket_);
  if (reads(kPidField)) signature[4] = hit.thread->pid;
  if (reads(kThreadField)) signature[4] = address_of(hit.thread);
  if (reads(kCpuField)) signature[5] = hit.cpu;
  if (reads(kTargetField)) {
    signature[6] = address_of(hit.target.code);
    signature[7] = hit.target.offset;
  }
  if (reads(kLevelField)) signature[6] = static_cast<std::uint64_t>(hit.operation->key.outcome);
  if (reads(kDataField)) signature[7] = hit.operation->key.data;
  return signature;
}

std::size_t HitCache::place_of(const Hit& hit) {
  const Signature signature = signature_of(hit);
  std::uint64_t hash = 0;
  for (const std::uint64_t part : signature) hash = mix(hash, part);
  const std::size_t place =
      index_.find_or_add(hash, [&](std::uint32_t known) { return signatures_[known] == signature; });
  if (place == signatures_.size()) signatures_.push_back(signature);
  return place;
}

}  // namespace pmc::query
