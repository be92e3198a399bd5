// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/operations.h"

#include <linux/perf_event.h>

#include <array>

namespace pmc::source {
namespace {

struct LevelBits {
  std::uint64_t bits;
  Outcome outcome;
};

/// The older way to name a level, the furthest first.
constexpr auto kLevelBits = std::to_array<LevelBits>({
    {PERF_MEM_LVL_UNC | PERF_MEM_LVL_IO, Outcome::uncached},
    {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, Outcome::remote_memory},
    {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, Outcome::remote_cache},
    {PERF_MEM_LVL_LOC_RAM, Outcome::memory},
    {PERF_MEM_LVL_L3, Outcome::l3},
    {PERF_MEM_LVL_L2, Outcome::l2},
    {PERF_MEM_LVL_LFB, Outcome::fill_buffer},
    {PERF_MEM_LVL_L1, Outcome::l1},
});

Outcome numbered_level(std::uint64_t number, bool remote) {
  // These are younger than Linux 6.1's header.
  constexpr std::uint64_t kL2MissBuffer = 5;
  constexpr std::uint64_t kMemorySideCache = 6;
  constexpr std::uint64_t kUncached = 8;
  switch (number) {
    case PERF_MEM_LVLNUM_L1:
      return Outcome::l1;
    case PERF_MEM_LVLNUM_LFB:
    case kL2MissBuffer:
      return Outcome::fill_buffer;
    case PERF_MEM_LVLNUM_L2:
      return Outcome::l2;
    case PERF_MEM_LVLNUM_L3:
      return remote ? Outcome::remote_cache : Outcome::l3;
    case PERF_MEM_LVLNUM_L4:
    case PERF_MEM_LVLNUM_ANY_CACHE:
    case kMemorySideCache:
      return remote ? Outcome::remote_cache : Outcome::other_cache;
    case PERF_MEM_LVLNUM_RAM:
    case PERF_MEM_LVLNUM_PMEM:
    case PERF_MEM_LVLNUM_CXL:
      return remote ? Outcome::remote_memory : Outcome::memory;
    case PERF_MEM_LVLNUM_IO:
    case kUncached:
      return Outcome::uncached;
    default:
      return Outcome::load;
  }
}

Outcome level_of(std::uint64_t source) {
  const std::uint64_t bits = source >> PERF_MEM_LVL_SHIFT & 0x3fffU;
  // Here the level is the one that was missed.
  if ((bits & PERF_MEM_LVL_MISS) != 0 && (bits & PERF_MEM_LVL_HIT) == 0) return Outcome::l1_miss;
  const Outcome numbered =
      numbered_level(source >> PERF_MEM_LVLNUM_SHIFT & 0xfU, (source >> PERF_MEM_REMOTE_SHIFT & 1U) != 0);
  if (numbered != Outcome::load) return numbered;
  for (const LevelBits& level : kLevelBits) {
    if ((bits & level.bits) != 0) return level.outcome;
  }
  return Outcome::load;
}

}  // namespace

std::optional<SampledOperation> branch_from(std::uint64_t from, std::uint64_t to, bool mispredicted,
                                            bool predicted) {
  if (from == 0 || to == 0) return std::nullopt;
  SampledOperation branch{predicted ? Outcome::predicted : Outcome::branch, from, to};
  if (mispredicted) branch.outcome = Outcome::mispredicted;
  return branch;
}

std::optional<SampledOperation> load_from(std::uint64_t pc, std::uint64_t address, std::uint64_t source,
                                          std::uint32_t latency) {
  if ((source >> PERF_MEM_OP_SHIFT & PERF_MEM_OP_LOAD) == 0) return std::nullopt;
  return SampledOperation{level_of(source), pc, address, latency};
}

}  // namespace pmc::source
