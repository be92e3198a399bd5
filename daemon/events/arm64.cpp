// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/arm64.h"

#include <fmt/core.h>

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
};

/// For each portable name, the best first.
constexpr auto kCandidates = std::to_array<Candidate>({
    {"cycles", "cpu_cycles"},
    {"ref-cycles", "cnt_cycles"},
    {"instructions", "inst_retired"},
    {"loads", "ld_retired"},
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
    {"frontend-stall", "stall_frontend"},
    {"backend-stall", "stall_backend"},
    {"issued-ops", "op_spec"},
    {"issued-ops", "inst_spec", "instructions executed, speculative ones included"},
    {"misaligned-access", "unaligned_ldst_retired", "misaligned loads and stores retired"},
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

  [[nodiscard]] Recipe portable(const Core& core, std::string_view name) const override {
    std::string_view best;
    for (const Candidate& candidate : kCandidates) {
      if (candidate.portable != name) continue;
      if (best.empty()) best = candidate.event;
      if (!lists(core, candidate.event) || (!candidate.partner.empty() && !lists(core, candidate.partner)))
        continue;
      Recipe recipe = raw(core, {.config = *find_common_event(candidate.event)});
      recipe.meaning = candidate.meaning;
      return recipe;
    }
    return {.lacking = best.empty() ? "arm64 has no common event for this" : kNotListed};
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
