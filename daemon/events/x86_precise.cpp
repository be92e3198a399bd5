// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/x86_precise.h"

#include <algorithm>
#include <array>

#include "events/names.h"

namespace pmc::events::x86 {
namespace {

/// Picks operations evenly, where counting cycles would favour those that follow a stall.
constexpr std::uint64_t kIbsCountsOperations = 1ULL << 19U;
/// Keeps the sampled fetches out of step with a loop.
constexpr std::uint64_t kIbsRandomises = 1ULL << 57U;

/// The lowest threshold that Intel allows, in cycles.
constexpr std::uint64_t kLeastLoadLatency = 3;
/// Golden Cove tells where a load's data came from only while this counts too.
constexpr std::uint64_t kLoadLatencyHelper = select(0x03, 0x82);

constexpr Designs kBeforeIceLake = from_to(kHaswell, kSkylake);
constexpr std::string_view kPickedLoads =
    "those loads that the CPU picks at random for timing; not all loads";

/// Where PEBS needs another event than the usual one.
constexpr auto kPebsVariants = std::to_array<TableEvent>({
    {kLoadLatencyEvent, kBigCores, select(0xcd, 0x01), kPickedLoads},
    {kLoadLatencyEvent, kAtoms, select(0xd0, 0x05), kPickedLoads},
    {"branches", kBeforeIceLake, select(0xc4, 0x04), ""},
    {"branch-misses", kBeforeIceLake, select(0xc5, 0x04), ""},
    {"dcache-miss", kBigCores, select(0xd1, 0x08), "loads that missed the level 1 data cache; not stores"},
    {"llc-miss", kBigCores, select(0xd1, 0x20), "loads that missed the level 3 cache; not stores"},
});

/// The kernel accepts any event for PEBS, and one that does not count at retirement yields no samples.
constexpr auto kPebsAsTheyAre =
    std::to_array<std::string_view>({"cycles", "instructions", "branches", "branch-misses", "stores",
                                     "dcache-access", "dcache-miss", "locked-ops", "misaligned-access"});

}  // namespace

Recipe ibs_recipe(const Description& machine, std::string_view name) {
  if (name == kLoadLatencyEvent) return {.lacking = "AMD CPUs time loads under the event ibs-op"};
  const bool fetch = name == "ibs-fetch";
  Recipe recipe{{.perf_type = fetch ? machine.ibs_fetch_type : machine.ibs_op_type,
                 .precision = Encoding::Precision::ibs}};
  if (recipe.encoding.perf_type == 0) return {.lacking = "this machine does not offer AMD's IBS"};
  if (fetch) {
    recipe.encoding.perf_config = kIbsRandomises;
  } else if (name == "ibs-op") {
    recipe.encoding.perf_config = kIbsCountsOperations;
  } else if (name == "cycles") {
    recipe.meaning = "core clock cycles, each sample on an operation that was then dispatched (AMD IBS)";
  } else {
    return {.lacking = "AMD CPUs sample only cycles:p, ibs-op and ibs-fetch precisely"};
  }
  return recipe;
}

Recipe pebs_recipe(const Processor& processor, const Core& core, Designs design, std::string_view name) {
  const auto* variant = std::ranges::find_if(kPebsVariants, [&](const TableEvent& event) {
    return event.name == name && (event.designs & design) != 0;
  });
  Recipe recipe;
  if (variant != kPebsVariants.end()) {
    recipe = processor.raw(core, {.config = variant->select});
    recipe.meaning = variant->meaning;
  } else if (std::ranges::find(kPebsAsTheyAre, name) != kPebsAsTheyAre.end()) {
    recipe = processor.portable(core, name);
  } else {
    return {.lacking = "it has no precise form on this CPU"};
  }
  recipe.encoding.precision = Encoding::Precision::pebs;
  if (name == kLoadLatencyEvent) {
    recipe.encoding.perf_config1 = kLeastLoadLatency;
    if (design == kGoldenCove) recipe.encoding.leader_config = kLoadLatencyHelper;
  }
  return recipe;
}

}  // namespace pmc::events::x86
