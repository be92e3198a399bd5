// SPDX-License-Identifier: GPL-2.0-or-later
// What the CPU itself recorded beside a sample: its last branches, or the load that was sampled.
#pragma once

#include <array>
#include <cstdint>

namespace pmc {

/// How a branch or a load went. Stored by number: add to it, never renumber.
enum class Outcome : std::uint8_t {
  branch = 0,  ///< The CPU does not say whether it was predicted.
  predicted = 1,
  mispredicted = 2,

  load = 3,  ///< The CPU does not say where the data came from.
  l1 = 4,
  l1_miss = 5,  ///< It says no more.
  fill_buffer = 6,
  l2 = 7,
  l3 = 8,
  other_cache = 9,
  memory = 10,
  remote_cache = 11,
  remote_memory = 12,
  uncached = 13,
};
inline constexpr std::array kOutcomeNames{
    "branch", "predicted", "mispredicted", "unknown", "L1",           "L1 miss",       "fill buffer",
    "L2",     "L3",        "other cache",  "memory",  "remote cache", "remote memory", "uncached"};

inline bool is_branch(Outcome outcome) {
  return outcome < Outcome::load;
}
inline bool is_known(Outcome outcome) {
  return outcome != Outcome::branch && outcome != Outcome::load;
}
/// Whether a branch was mispredicted, or a load missed the level 1 cache.
inline bool is_miss(Outcome outcome) {
  return outcome == Outcome::mispredicted || outcome > Outcome::l1;
}

/// A taken branch, or a load.
struct SampledOperation {
  Outcome outcome = Outcome::branch;
  std::uint64_t instruction = 0;
  std::uint64_t operand = 0;  ///< A branch's target; a load's data, or 0.
  std::uint32_t latency = 0;  ///< Of a load, in cycles; 0 if the CPU does not say.
  bool operator==(const SampledOperation&) const = default;
};

/// The upper half of the address space is the kernel's.
inline bool is_kernel_address(std::uint64_t address) {
  return address >> 63U != 0;
}

}  // namespace pmc
