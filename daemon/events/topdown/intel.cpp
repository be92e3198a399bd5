// SPDX-License-Identifier: GPL-2.0-or-later
// From Ice Lake on, Intel's cores also keep these shares in a register. That cannot be sampled, so the
// formulas here are Intel's alternatives, from ordinary events.
#include <algorithm>

#include "events/topdown/family.h"
#include "events/x86_designs.h"

namespace pmc::events::topdown {
namespace {

using x86::select;

constexpr std::uint64_t kEdge = 1U << 18U;

Expression without_machine_clears(const Expression& bad_speculation) {
  return bad_speculation * fraction(rate("branch-misses"), rate("branch-misses") + rate("machine-clears"));
}

/// Of the cycles in which little is executed, the part in which a load or a full store buffer is waited for.
Expression memory_part(const Expression& retiring) {
  return fraction(rate("memory-stalls") + rate("store-stalls"),
                  rate("stalls") + rate("one-port") + retiring * rate("two-ports") + rate("store-stalls"));
}

/// With SMT a thread has half of the slots while its sibling runs. Intel's any-thread counts would charge a
/// function with the sibling's recoveries. Its own, taken whole, give the same sum over both threads.
Family skylake(bool smt) {
  const Expression cycles = rate("cycles");
  const Expression slots = smt ? 2 * cycles * (1 + fraction(rate("alone"), rate("crystal"))) : 4 * cycles;
  const Expression retiring = rate("retired") / slots;
  const Expression frontend = rate("frontend") / slots;
  const Expression bad = (rate("issued") - rate("retired") + 4 * rate("recovery")) / slots;
  const Expression backend = 1 - frontend - (rate("issued") + 4 * rate("recovery")) / slots;
  Family family{smt ? "skylake-smt" : "skylake",
                smt ? "Skylake with SMT" : "Skylake",
                {{"retired", Role::level1, select(0xc2, 0x02), "UOPS_RETIRED.RETIRE_SLOTS"},
                 {"issued", Role::level1, select(0x0e, 0x01), "UOPS_ISSUED.ANY"},
                 {"frontend", Role::level1, select(0x9c, 0x01), "IDQ_UOPS_NOT_DELIVERED.CORE"},
                 {"recovery", Role::level1, select(0x0d, 0x01), "INT_MISC.RECOVERY_CYCLES"},
                 {"memory-stalls", Role::memory, select(0xa3, 0x14, 20), "CYCLE_ACTIVITY.STALLS_MEM_ANY"},
                 {"stalls", Role::memory, select(0xa3, 0x04, 4), "CYCLE_ACTIVITY.STALLS_TOTAL"},
                 {"one-port", Role::memory, select(0xa6, 0x02), "EXE_ACTIVITY.1_PORTS_UTIL"},
                 {"store-stalls", Role::memory, select(0xa6, 0x40), "EXE_ACTIVITY.BOUND_ON_STORES"},
                 {"two-ports", Role::level2, select(0xa6, 0x04), "EXE_ACTIVITY.2_PORTS_UTIL"},
                 {"fetch-stalls", Role::level2, select(0x9c, 0x01, 4),
                  "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE"},
                 {"machine-clears", Role::level2, select(0xc3, 0x01, 1) | kEdge, "MACHINE_CLEARS.COUNT"},
                 {"fused", Role::level2, select(0xc2, 0x04), "UOPS_RETIRED.MACRO_FUSED"},
                 {kReturnsTerm, Role::level2, select(0xc4, 0x08), "BR_INST_RETIRED.NEAR_RETURN"}},
                {.retiring = retiring,
                 .frontend = frontend,
                 .bad_speculation = bad,
                 .backend = backend,
                 .heavy_operations = (rate("retired") + rate("fused") - rate("instructions")) / slots,
                 .fetch_latency = 4 * rate("fetch-stalls") / slots,
                 .mispredicts = without_machine_clears(bad),
                 .memory = backend * memory_part(retiring)}};
  if (smt) {
    family.terms.push_back({"alone", Role::level1, select(0x3c, 0x02), "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE"});
    family.terms.push_back({"crystal", Role::level1, select(0x3c, 0x01), "CPU_CLK_UNHALTED.REF_XCLK"});
  }
  return family;
}

Family sunny_cove() {
  const Expression slots = rate("slots");
  const Expression retiring = rate("retired") / slots;
  const Expression frontend = (rate("frontend") - rate("dropped")) / slots;
  const Expression backend = (rate("backend") + 5 * rate("clears")) / slots;
  const Expression bad = 1 - retiring - frontend - backend;
  return {"sunny-cove",
          "Sunny Cove",
          {{"slots", Role::level1, select(0xa4, 0x01), "TOPDOWN.SLOTS_P"},
           {"retired", Role::level1, select(0xc2, 0x02), "UOPS_RETIRED.SLOTS"},
           {"frontend", Role::level1, select(0x9c, 0x01), "IDQ_UOPS_NOT_DELIVERED.CORE"},
           {"backend", Role::level1, select(0xa4, 0x02), "TOPDOWN.BACKEND_BOUND_SLOTS"},
           {"dropped", Role::level1, select(0x0d, 0x10), "INT_MISC.UOP_DROPPING"},
           {"clears", Role::level1, select(0x0d, 0x01, 1) | kEdge, "INT_MISC.CLEARS_COUNT"},
           {"memory-stalls", Role::memory, select(0xa3, 0x14, 20), "CYCLE_ACTIVITY.STALLS_MEM_ANY"},
           {"stalls", Role::memory, select(0xa3, 0x04, 4), "CYCLE_ACTIVITY.STALLS_TOTAL"},
           {"one-port", Role::memory, select(0xa6, 0x02), "EXE_ACTIVITY.1_PORTS_UTIL"},
           {"store-stalls", Role::memory, select(0xa6, 0x40, 2), "EXE_ACTIVITY.BOUND_ON_STORES"},
           {"two-ports", Role::memory, select(0xa6, 0x04), "EXE_ACTIVITY.2_PORTS_UTIL"},
           {"fetch-stalls", Role::level2, select(0x9c, 0x01, 5),
            "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE"},
           {"machine-clears", Role::level2, select(0xc3, 0x01, 1) | kEdge, "MACHINE_CLEARS.COUNT"},
           {"issued", Role::level2, select(0x0e, 0x01), "UOPS_ISSUED.ANY"},
           {"microcode", Role::level2, select(0x79, 0x30), "IDQ.MS_UOPS"},
           {"decoded", Role::level2, select(0x79, 0x04), "IDQ.MITE_UOPS"},
           {"first-decoder", Role::level2, select(0x56, 0x01), "UOPS_DECODED.DEC0"},
           {"first-decoder-cycles", Role::level2, select(0x56, 0x01, 1), "UOPS_DECODED.DEC0>=1"},
           {kReturnsTerm, Role::level2, select(0xc4, 0x08), "BR_INST_RETIRED.NEAR_RETURN"}},
          {.retiring = retiring,
           .frontend = frontend,
           .bad_speculation = bad,
           .backend = backend,
           .heavy_operations =
               retiring * (fraction(rate("microcode"), rate("issued")) +
                           fraction(rate("first-decoder") - rate("first-decoder-cycles"), rate("decoded"))),
           .fetch_latency = (5 * rate("fetch-stalls") - rate("dropped")) / slots,
           .mispredicts = without_machine_clears(bad),
           .memory = backend * memory_part(retiring)}};
}

/// Golden Cove and its successors count nearly every share in slots.
Family counting_slots(std::string_view name, std::string_view label, const std::vector<Term>& frontend_terms,
                      const Expression& frontend_slots, const Expression& fetch_latency_slots) {
  const Expression slots = rate("slots");
  Family family{name,
                label,
                {{"slots", Role::level1, select(0xa4, 0x01), "TOPDOWN.SLOTS_P"},
                 {"retired", Role::level1, select(0xc2, 0x02), "UOPS_RETIRED.SLOTS"},
                 {"frontend", Role::level1, select(0x9c, 0x01), "IDQ_BUBBLES.CORE"},
                 {"backend", Role::level1, select(0xa4, 0x02), "TOPDOWN.BACKEND_BOUND_SLOTS"},
                 {"memory", Role::memory, select(0xa4, 0x10), "TOPDOWN.MEMORY_BOUND_SLOTS"},
                 {"mispredicts", Role::level2, select(0xa4, 0x08), "TOPDOWN.BR_MISPREDICT_SLOTS"},
                 {"heavy", Role::level2, select(0xc2, 0x01), "UOPS_RETIRED.HEAVY"},
                 {kReturnsTerm, Role::level2, select(0xc4, 0x08), "BR_INST_RETIRED.NEAR_RETURN"}},
                {.retiring = rate("retired") / slots,
                 .frontend = frontend_slots / slots,
                 .bad_speculation = 1 - (rate("retired") + frontend_slots + rate("backend")) / slots,
                 .backend = rate("backend") / slots,
                 .heavy_operations = rate("heavy") / slots,
                 .fetch_latency = fetch_latency_slots / slots,
                 .mispredicts = rate("mispredicts") / slots,
                 .memory = rate("memory") / slots}};
  family.terms.insert(family.terms.end(), frontend_terms.begin(), frontend_terms.end());
  return family;
}

Family golden_cove() {
  return counting_slots(
      "golden-cove", "Golden Cove",
      {{"dropped", Role::level1, select(0xad, 0x10), "INT_MISC.UOP_DROPPING"},
       {"fetch-stalls", Role::level2, select(0x9c, 0x01, 6), "IDQ_BUBBLES.CYCLES_0_UOPS_DELIV.CORE"}},
      rate("frontend") - rate("dropped"), 6 * rate("fetch-stalls") - rate("dropped"));
}

Family lion_cove() {
  return counting_slots("lion-cove", "Lion Cove",
                        {{"fetch-latency", Role::level2, select(0x9c, 0x04), "IDQ_BUBBLES.FETCH_LATENCY"}},
                        rate("frontend"), rate("fetch-latency"));
}

/// What differs between the E-cores.
struct EfficientCore {
  std::string_view name;
  std::string_view label;
  double width;
  std::uint8_t returns_mask = 0xf7;
};

/// Intel splits an E-core's back end by the buffer that is full, which a chain of divisions fills as a miss
/// does. So memory is here the time in which the oldest load holds up retirement, or memory's scheduler is
/// full.
Family efficient_core(const EfficientCore& core, std::vector<Term> terms) {
  const Expression slots = core.width * rate("cycles");
  const Expression backend = rate("backend") / slots;
  const bool counts_bad = std::ranges::count(terms, "bad-speculation", &Term::name) != 0;
  terms.insert(
      terms.end(),
      {{"memory-scheduler", Role::memory, select(0x74, 0x02), "TOPDOWN_BE_BOUND.MEM_SCHEDULER"},
       {"fetch-latency", Role::level2, select(0x71, 0x72), "TOPDOWN_FE_BOUND.FRONTEND_LATENCY"},
       {"mispredicts", Role::level2, select(0x73, 0x04), "TOPDOWN_BAD_SPECULATION.MISPREDICT"},
       {kReturnsTerm, Role::level2, select(0xc4, core.returns_mask), "BR_INST_RETIRED.NEAR_RETURN"}});
  return {core.name,
          core.label,
          std::move(terms),
          {.retiring = rate("retired") / slots,
           .frontend = rate("frontend") / slots,
           .bad_speculation = counts_bad ? rate("bad-speculation") / slots
                                         : 1 - (rate("retired") + rate("frontend") + rate("backend")) / slots,
           .backend = backend,
           .fetch_latency = rate("fetch-latency") / slots,
           .mispredicts = rate("mispredicts") / slots,
           .memory = min(backend, rate("load-stalls") / rate("cycles") + rate("memory-scheduler") / slots)}};
}

Family gracemont() {
  return efficient_core({"gracemont", "Gracemont", 5},
                        {{"retired", Role::level1, select(0xc2, 0), "TOPDOWN_RETIRING.ALL"},
                         {"frontend", Role::level1, select(0x71, 0), "TOPDOWN_FE_BOUND.ALL"},
                         {"backend", Role::level1, select(0x74, 0), "TOPDOWN_BE_BOUND.ALL"},
                         {"load-stalls", Role::memory, select(0x05, 0xff), "LD_HEAD.ANY_AT_RET"}});
}

Family crestmont() {
  return efficient_core({"crestmont", "Crestmont", 6},
                        {{"retired", Role::level1, select(0x72, 0), "TOPDOWN_RETIRING.ALL_P"},
                         {"frontend", Role::level1, select(0x71, 0), "TOPDOWN_FE_BOUND.ALL_P"},
                         {"backend", Role::level1, select(0x74, 0), "TOPDOWN_BE_BOUND.ALL_P"},
                         {"bad-speculation", Role::level1, select(0x73, 0), "TOPDOWN_BAD_SPECULATION.ALL_P"},
                         {"load-stalls", Role::memory, select(0x05, 0xff), "LD_HEAD.ANY_AT_RET"}});
}

Family like_skymont(const EfficientCore& core) {
  return efficient_core(
      core,
      {{"retired", Role::level1, select(0xc2, 0x02), "TOPDOWN_RETIRING.ALL_P"},
       {"frontend", Role::level1, select(0x9c, 0x01), "TOPDOWN_FE_BOUND.ALL_P"},
       {"backend", Role::level1, select(0xa4, 0x02), "TOPDOWN_BE_BOUND.ALL_P"},
       {"bad-speculation", Role::level1, select(0x73, 0), "TOPDOWN_BAD_SPECULATION.ALL_P"},
       {"load-stalls", Role::memory, select(0x05, 0xf5), "LD_HEAD.L1_BOUND_AT_RET|LD_HEAD.L1_MISS_AT_RET"}});
}

}  // namespace

std::vector<Family> intel_families() {
  return {skylake(false),
          skylake(true),
          sunny_cove(),
          golden_cove(),
          lion_cove(),
          gracemont(),
          crestmont(),
          like_skymont({"skymont", "Skymont", 8}),
          like_skymont({"darkmont", "Darkmont", 8, 0x08})};
}

}  // namespace pmc::events::topdown
