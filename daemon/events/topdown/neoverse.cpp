// SPDX-License-Identifier: GPL-2.0-or-later
// The N1 counts no slots, and so has no family here.
#include "events/topdown/family.h"

namespace pmc::events::topdown {
namespace {

/// What differs between the designs.
struct Neoverse {
  std::string_view name;
  std::string_view label;
  double width;
  double miscounted = 0;  ///< Slots in each cycle that are counted as stalled in the front end, and are not.
};

/// The parts of the stalls that follow a misprediction are moved to bad speculation.
Family neoverse(const Neoverse& core, const std::vector<Term>& own_terms, const Expression& from_frontend,
                const Expression& from_backend) {
  const Expression slots = core.width * rate("cycles");
  const Expression miscounted = core.miscounted * rate("cycles");
  const Expression used = 1 - (rate("stalled") - miscounted) / slots;
  const Expression kept = fraction(rate("retired"), rate("speculated"));
  Family family{core.name,
                core.label,
                {{"retired", Role::level1, 0x3a, "op_retired"},
                 {"speculated", Role::level1, 0x3b, "op_spec"},
                 {"backend", Role::level1, 0x3d, "stall_slot_backend"},
                 {"frontend", Role::level1, 0x3e, "stall_slot_frontend"},
                 {"stalled", Role::level1, 0x3f, "stall_slot"},
                 {"backend-stalls", Role::memory, 0x24, "stall_backend"}},
                {.retiring = used * kept,
                 .frontend = (rate("frontend") - miscounted) / slots - from_frontend,
                 .bad_speculation = used * (1 - kept) + from_frontend + from_backend,
                 .backend = rate("backend") / slots - from_backend}};
  family.terms.insert(family.terms.end(), own_terms.begin(), own_terms.end());
  return family;
}

/// These count only the stalls on the core's last cache. What a miss that stays within the core costs is
/// bounded instead. A misprediction costs four cycles, so many of them in the front end.
Family before_v3(const Neoverse& core, double frontend_cycles) {
  const Expression mispredicts = rate("mispredicts") / rate("cycles");
  Family family = neoverse(core,
                           {{"mispredicts", Role::level1, 0x10, "br_mis_pred"},
                            {"memory-stalls", Role::memory, 0x4005, "stall_backend_mem"},
                            {kReturnsTerm, Role::level2, 0x79, "br_return_spec"}},
                           frontend_cycles * mispredicts, (4 - frontend_cycles) * mispredicts);
  family.formulas.memory = family.formulas.backend *
                           fraction(rate("memory-stalls") + rate("near-miss-cycles") * rate("dcache-miss"),
                                    rate("backend-stalls"));
  family.assumptions = {{"near-miss-cycles", 0, 15}};
  return family;
}

Family from_v3(const Neoverse& core) {
  Family family = neoverse(core,
                           {{"flush-stalls", Role::level1, 0x8162, "stall_frontend_flush"},
                            {"memory-stalls", Role::memory, 0x8164, "stall_backend_membound"},
                            {kReturnsTerm, Role::level2, 0x0e, "br_return_retired"}},
                           rate("flush-stalls") / rate("cycles"), 0);
  family.formulas.memory = family.formulas.backend * fraction(rate("memory-stalls"), rate("backend-stalls"));
  return family;
}

}  // namespace

std::vector<Family> neoverse_families() {
  return {before_v3({"neoverse-v1", "Neoverse V1", 8}, 4),
          before_v3({"neoverse-n2-early", "Neoverse N2 before r0p3", 5, 1}, 1),
          before_v3({"neoverse-n2", "Neoverse N2", 5}, 1),
          before_v3({"neoverse-v2", "Neoverse V2", 8}, 1),
          from_v3({"neoverse-n3", "Neoverse N3", 5}),
          from_v3({"neoverse-v3", "Neoverse V3", 10})};
}

}  // namespace pmc::events::topdown
