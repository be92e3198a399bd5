// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/arm64.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "events/arm64_names.h"

namespace pmc::events::arm64 {
namespace {

constexpr std::uint64_t kLargestNumber = 0xffff;

struct Candidate {
  std::string_view portable;
  std::string_view event;
  std::string_view meaning = {};  ///< Empty if the portable description says it all.
  std::string_view partner = {};  ///< Must be listed too, so that a ratio speaks of one cache.
  Traits spoilt_by = 0;
};

/// For each portable name, the best first.
constexpr auto kCandidates = std::to_array<Candidate>({
    {"cycles", "cpu_cycles"},
    {"ref-cycles", "cnt_cycles"},
    {"instructions", "inst_retired"},
    {.portable = "loads", .event = "ld_retired", .spoilt_by = kMiscountsRetiredLoads},
    {"stores", "st_retired"},
    {"branches", "br_retired"},
    {"branches", "pc_write_retired", "taken branches retired; some cores add those not taken"},
    {"branch-misses", "br_mis_pred_retired"},
    {"branch-misses", "br_mis_pred", "mispredicted branches, speculative ones included"},
    {"dcache-access", "l1d_cache"},
    {"dcache-miss", "l1d_cache_refill", "refills of the level 1 data cache"},
    {"icache-access", "l1i_cache"},
    {"icache-miss", "l1i_cache_refill", "refills of the level 1 instruction cache"},
    {"llc-access", "ll_cache_rd", "reads of the last level of cache", "ll_cache_miss_rd"},
    {"llc-miss", "ll_cache_miss_rd", "reads that miss the last level of cache", "ll_cache_rd"},
    {"llc-access", "ll_cache", "accesses to the last level of cache", "ll_cache_miss"},
    {"llc-miss", "ll_cache_miss", "misses in the last level of cache", "ll_cache"},
    {"llc-access", "l3d_cache", "accesses to the level 3 cache", "l3d_cache_refill"},
    {"llc-miss", "l3d_cache_refill", "refills of the level 3 cache", "l3d_cache"},
    {"llc-access", "l2d_cache", "accesses to the level 2 cache", "l2d_cache_refill"},
    {"llc-miss", "l2d_cache_refill", "refills of the level 2 cache", "l2d_cache"},
    {"dtlb-miss", "dtlb_walk"},
    {"dtlb-miss", "l2d_tlb_refill", "refills of the level 2 TLB"},
    {"dtlb-miss", "l1d_tlb_refill", "refills of the level 1 data TLB"},
    {"itlb-miss", "itlb_walk"},
    {"itlb-miss", "l1i_tlb_refill", "refills of the level 1 instruction TLB"},
    {.portable = "frontend-stall", .event = "stall_frontend", .spoilt_by = kMiscountsFrontendStalls},
    {"backend-stall", "stall_backend"},
    {"issued-ops", "op_spec"},
    {"issued-ops", "inst_spec", "instructions executed, speculative ones included"},
    {"misaligned-access", "unaligned_ldst_retired", "misaligned loads and stores retired"},
});

/// An event beyond the numbers that a CPU lists, so that only its design tells whether it is there.
struct Fallback {
  std::string_view portable;
  std::uint16_t number;
  Traits needs;
  std::string_view meaning;
};

/// Arm's big cores count no loads or stores at retirement.
constexpr auto kFallbacks = std::to_array<Fallback>({
    {"loads", 0x70, kCountsSpeculativeAccesses, "loads executed, speculative ones included"},
    {"stores", 0x71, kCountsSpeculativeAccesses, "stores executed, speculative ones included"},
    {"misaligned-access", 0x6a, kCountsSpeculativeMisaligned,
     "misaligned loads and stores, speculative ones included"},
});

class Arm64Processor : public Processor {
 public:
  explicit Arm64Processor(Description machine) : machine_(std::move(machine)) {
    for (const Cluster& cluster : machine_.clusters) cores_.push_back(cluster.core);
  }

  [[nodiscard]] std::string name() const override {
    std::string designs;
    std::set<std::string_view> named;
    for (const Cluster& cluster : machine_.clusters) {
      if (named.insert(cluster.design).second) designs += (designs.empty() ? "" : " and ") + cluster.design;
    }
    return designs;
  }

  [[nodiscard]] bool virtualized() const override { return machine_.hypervisor; }
  [[nodiscard]] const std::vector<Core>& cores() const override { return cores_; }
  [[nodiscard]] bool module_tells_cores_apart() const override { return false; }
  [[nodiscard]] bool may_be_precise() const override { return false; }
  [[nodiscard]] std::string_view topdown_family(const Core& core) const override {
    return machine_.clusters.at(core.type).topdown_family;
  }

  [[nodiscard]] Recipe portable(const Core& core, std::string_view name) const override {
    const Cluster& cluster = machine_.clusters.at(core.type);
    std::string lacking;
    for (const Candidate& candidate : kCandidates) {
      if (candidate.portable != name) continue;
      if (!lists(core, candidate.event) || (!candidate.partner.empty() && !lists(core, candidate.partner))) {
        lacking = kNotListed;
      } else if ((cluster.traits & candidate.spoilt_by) != 0) {
        lacking = cluster.design + " cores miscount it, by an erratum";
      } else {
        return described(core, *find_common_event(candidate.event), candidate.meaning);
      }
    }
    // Every design with a fallback has inst_spec. An emulator or a hypervisor that leaves that out
    // would let the fallback read zero.
    const auto* fallback = std::ranges::find(kFallbacks, name, &Fallback::portable);
    if (fallback != kFallbacks.end() && (cluster.traits & fallback->needs) != 0 && lists(core, "inst_spec")) {
      return described(core, fallback->number, fallback->meaning);
    }
    return {.lacking = lacking.empty() ? "arm64 has no common event for this" : lacking};
  }

  // The kernel takes any number, and a counter that is given one that it lacks reads zero.
  [[nodiscard]] Recipe raw(const Core& core, const RawCode& code) const override {
    const std::uint64_t number = code.config | code.event;
    if (code.unit_mask != 0 || code.counter_mask != 0 || code.edge || code.invert)
      return {.lacking = "an arm64 event is just a number, without umask, cmask, edge or inv"};
    if (number > kLargestNumber) return {.lacking = "this CPU's event numbers are not that large"};
    if (is_common(number) && !listed(core).contains(number)) return {.lacking = kNotListed};
    Recipe recipe;
    recipe.encoding.perf_type = core.perf_type;
    recipe.encoding.select = recipe.encoding.perf_config = number;
    recipe.meaning = is_common(number)
                         ? fmt::format("common event {:#x} {}", number, common_name(number))
                         : fmt::format("raw event {:#x}, which reads 0 if this CPU lacks it", number);
    return recipe;
  }

 private:
  static constexpr const char* kNotListed = "the CPU does not list this event";

  [[nodiscard]] Recipe described(const Core& core, std::uint16_t number, std::string_view meaning) const {
    Recipe recipe = raw(core, {.config = number});
    recipe.meaning = meaning;
    return recipe;
  }

  [[nodiscard]] const std::set<std::uint16_t>& listed(const Core& core) const {
    return machine_.clusters.at(core.type).listed;
  }

  [[nodiscard]] bool lists(const Core& core, std::string_view event) const {
    return listed(core).contains(find_common_event(event).value());
  }

  Description machine_;
  std::vector<Core> cores_;
};

}  // namespace

std::unique_ptr<Processor> make_processor(Description description) {
  return std::make_unique<Arm64Processor>(std::move(description));
}

}  // namespace pmc::events::arm64
