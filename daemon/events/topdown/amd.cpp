// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/family.h"
#include "events/x86_designs.h"

namespace pmc::events::topdown {
namespace {

Family zen(std::string_view name, std::string_view label, unsigned width, const Term& restarts,
           std::string_view fetch_stalls_name) {
  using x86::select;
  const Expression slots = width * rate("cycles");
  const Expression bad = (rate("dispatched") - rate("retired")) / slots;
  const Expression backend = rate("backend") / slots;
  return {name,
          label,
          {{"retired", Role::level1, select(0xc1, 0), "ex_ret_ops"},
           {"dispatched", Role::level1, select(0xaa, 0x07), "de_src_op_disp.all"},
           {"frontend", Role::level1, select(0x1a0, 0x01), "de_no_dispatch_per_slot.no_ops_from_frontend"},
           {"backend", Role::level1, select(0x1a0, 0x1e), "de_no_dispatch_per_slot.backend_stalls"},
           {"sibling", Role::sibling, select(0x1a0, 0x60), "de_no_dispatch_per_slot.smt_contention"},
           {"load-stalls", Role::memory, select(0xd6, 0xa2), "ex_no_retire.load_not_complete"},
           {"stalls", Role::memory, select(0xd6, 0x02), "ex_no_retire.not_complete"},
           {"fetch-stalls", Role::level2, select(0x1a0, 0x01, width), fetch_stalls_name},
           restarts,
           {"microcode", Role::level2, select(0x1c2, 0), "ex_ret_ucode_ops"},
           {kReturnsTerm, Role::level2, select(0xc8, 0), "ex_ret_near_ret"}},
          {.retiring = rate("retired") / slots,
           .frontend = rate("frontend") / slots,
           .bad_speculation = bad,
           .backend = backend,
           .smt = rate("sibling") / slots,
           .heavy_operations = rate("microcode") / slots,
           .fetch_latency = width * rate("fetch-stalls") / slots,
           .mispredicts = bad * fraction(rate("branch-misses"), rate("branch-misses") + rate("restarts")),
           .memory = backend * fraction(rate("load-stalls"), rate("stalls"))}};
}

}  // namespace

std::vector<Family> amd_families() {
  return {zen("zen4", "Zen 4", 6, {"restarts", Role::level2, x86::select(0x96, 0), "resyncs_or_nc_redirects"},
              "de_no_dispatch_per_slot.no_ops_from_frontend>=6"),
          zen("zen5", "Zen 5", 8, {"restarts", Role::level2, x86::select(0x9f, 0x01), "bp_redirects.resync"},
              "de_no_dispatch_per_slot.no_ops_from_frontend>=8")};
}

}  // namespace pmc::events::topdown
