// SPDX-License-Identifier: GPL-2.0-or-later
// The vendors' events: what each adds in each kind of cycle. Comments give the vendors' names.
#include "model.h"

#define SKYLAKE BIT(CORE_SKYLAKE)
#define GOLDEN_COVE BIT(CORE_GOLDEN_COVE)
#define GRACEMONT BIT(CORE_GRACEMONT)
#define BIG (SKYLAKE | GOLDEN_COVE)
#define INTEL (BIG | GRACEMONT)
#define ZEN4 BIT(CORE_ZEN4)
#define ZEN (BIT(CORE_ZEN2) | ZEN4)

// What can be true of a cycle. The first six are CycleKind's bits.
enum {
  LOAD = CYCLE_WITH_LOAD,
  STORE = CYCLE_WITH_STORE,
  BRANCH = CYCLE_WITH_BRANCH,
  LOAD_MISS = CYCLE_WITH_LOAD_MISS,
  STORE_MISS = CYCLE_WITH_STORE_MISS,
  MISPREDICT = CYCLE_WITH_MISPREDICT,
  LOAD_HIT = 1 << 6,
  INSTRUCTION = 1 << 7,
  ROUND = 1 << 8,
  FETCH_MISS = 1 << 9,
  FETCH_WAIT = 1 << 10,
  LOAD_WAIT = 1 << 11,
  STORE_WAIT = 1 << 12,
  DIVIDE = 1 << 13,
  WRONG_PATH = 1 << 14,
  RECOVERY = 1 << 15,
  ALONE = 1 << 16,    // The core's other thread is halted.
  SIBLING = 1 << 17,  // The cycle's slots go to that thread.
  // Not a truth: it marks a term that counts a state, which lasts through the sibling's cycle.
  LASTS = 1 << 18,
  RETURN = 1 << 19,

  RETIRING = INSTRUCTION | ROUND,
  BAD_SPECULATION = WRONG_PATH | RECOVERY,
  MEMORY_WAIT = LOAD_WAIT | STORE_WAIT,
  BACK_END = MEMORY_WAIT | DIVIDE,
  EXECUTING = RETIRING | WRONG_PATH,
  NOT_EXECUTING = FETCH_WAIT | BACK_END | RECOVERY,
  ALWAYS = EXECUTING | NOT_EXECUTING | LASTS,
};

enum { SLOTS = -1, SLOTS_BUT_ONE = -2 };

// In a cycle of which any of `when` is true, the event adds `amount`. An event is the sum of its terms.
typedef struct Term {
  unsigned cores;
  uint64_t encoding;
  unsigned when;
  int amount;
} Term;

static const Term whole_events[] = {
    {INTEL, 0x003c, ALWAYS, 1},                         // CPU_CLK_UNHALTED.THREAD_P
    {INTEL, 0x013c, ALWAYS, 1},                         // .REF_XCLK, .REF_TSC_P
    {SKYLAKE, 0x023c, ALONE, 1},                        // .ONE_THREAD_ACTIVE
    {GOLDEN_COVE, 0x02ec, ALWAYS & ~LASTS, 1},          // .DISTRIBUTED
    {INTEL, 0x00c0, INSTRUCTION, 1},                    // INST_RETIRED.ANY_P
    {SKYLAKE, 0x01c0, INSTRUCTION, 1},                  // .PREC_DIST
    {INTEL, 0x00c4, BRANCH, 1},                         // BR_INST_RETIRED.ALL_BRANCHES
    {SKYLAKE, 0x04c4, BRANCH, 1},                       // .ALL_BRANCHES_PEBS
    {BIG, 0x08c4, RETURN, 1},                           // .NEAR_RETURN
    {GRACEMONT, 0xf7c4, RETURN, 1},                     //
    {INTEL, 0x00c5, MISPREDICT, 1},                     // BR_MISP_RETIRED.ALL_BRANCHES
    {SKYLAKE, 0x04c5, MISPREDICT, 1},                   // .ALL_BRANCHES_PEBS
    {INTEL, 0x81d0, LOAD, 1},                           // MEM_INST_RETIRED.ALL_LOADS
    {INTEL, 0x82d0, STORE, 1},                          // .ALL_STORES
    {INTEL, 0x83d0, LOAD, 1},                           // .ANY
    {INTEL, 0x83d0, STORE, 1},                          //
    {BIG, 0x0151, LOAD_MISS, 1},                        // L1D.REPLACEMENT
    {BIG, 0x0151, STORE_MISS, 1},                       //
    {INTEL, 0x01d1, LOAD_HIT, 1},                       // MEM_LOAD_RETIRED.L1_HIT
    {INTEL, 0x08d1, LOAD_MISS, 1},                      // .L1_MISS
    {INTEL, 0x10d1, LOAD_MISS, 1},                      // .L2_MISS
    {BIG, 0x20d1, LOAD_MISS, 1},                        // .L3_MISS
    {SKYLAKE, 0x0283, FETCH_MISS, 1},                   // ICACHE_64B.IFTAG_MISS
    {BIG, 0xe424, FETCH_MISS, 1},                       // L2_RQSTS.ALL_CODE_RD
    {GRACEMONT, 0x0280, FETCH_MISS, 1},                 // ICACHE.MISSES
    {BIG, 0x0480, FETCH_WAIT | LASTS, 1},               // ICACHE_16B.IFDATA_STALL, ICACHE_DATA.STALLS
    {BIG, 0x019c, FETCH_WAIT, SLOTS},                   // IDQ_UOPS_NOT_DELIVERED.CORE
    {SKYLAKE, 0x010e, EXECUTING, SLOTS},                // UOPS_ISSUED.ANY
    {GOLDEN_COVE, 0x01ae, EXECUTING, SLOTS},            //
    {GRACEMONT, 0x000e, EXECUTING, SLOTS},              //
    {BIG, 0x01b1, EXECUTING, SLOTS},                    // UOPS_EXECUTED.THREAD
    {BIG, 0x02c2, RETIRING, SLOTS},                     // UOPS_RETIRED.RETIRE_SLOTS, .SLOTS
    {GOLDEN_COVE, 0x01c2, INSTRUCTION, SLOTS_BUT_ONE},  // .HEAVY
    {GOLDEN_COVE, 0x01c2, ROUND, SLOTS},                //
    {GRACEMONT, 0x01c2, ROUND, SLOTS},                  // .MS
    {SKYLAKE, 0x010d, RECOVERY, 1},                     // INT_MISC.RECOVERY_CYCLES
    {GOLDEN_COVE, 0x01ad, RECOVERY, 1},                 //
    {SKYLAKE, 0x01a6, BACK_END | LASTS, 1},             // EXE_ACTIVITY.EXE_BOUND_0_PORTS
    {GOLDEN_COVE, 0x80a6, DIVIDE, 1},                   //
    {SKYLAKE, 0x10a6, EXECUTING | LASTS, 1},            // .4_PORTS_UTIL
    {GOLDEN_COVE, 0x21a6, LOAD_WAIT, 5},                // .BOUND_ON_LOADS, which has a mask of 5
    {SKYLAKE, 0x40a6, STORE_WAIT | LASTS, 1},           // .BOUND_ON_STORES
    {GOLDEN_COVE, 0x40a6, STORE_WAIT, 2},               // Here it has a mask of 2.
    {SKYLAKE, 0x0114, DIVIDE | LASTS, 1},               // ARITH.DIVIDER_ACTIVE
    {GOLDEN_COVE, 0x09b0, DIVIDE, 1},                   // .DIV_ACTIVE
    {GRACEMONT, 0x03cd, DIVIDE, 1},                     //
    {GOLDEN_COVE, 0x01a4, ALWAYS & ~LASTS, SLOTS},      // TOPDOWN.SLOTS_P
    {GOLDEN_COVE, 0x02a4, BACK_END, SLOTS},             // .BACKEND_BOUND_SLOTS
    {GOLDEN_COVE, 0x04a4, BAD_SPECULATION, SLOTS},      // .BAD_SPEC_SLOTS
    {GOLDEN_COVE, 0x08a4, BAD_SPECULATION, SLOTS},      // .BR_MISPREDICT_SLOTS
    {GOLDEN_COVE, 0x10a4, MEMORY_WAIT, SLOTS},          // .MEMORY_BOUND_SLOTS
    {GRACEMONT, 0x0071, FETCH_WAIT, SLOTS},             // TOPDOWN_FE_BOUND.ALL
    {GRACEMONT, 0x0073, BAD_SPECULATION, SLOTS},        // TOPDOWN_BAD_SPECULATION.ALL
    {GRACEMONT, 0x0074, BACK_END, SLOTS},               // TOPDOWN_BE_BOUND.ALL
    {GRACEMONT, 0x00c2, RETIRING, SLOTS},               // TOPDOWN_RETIRING.ALL
    {GRACEMONT, 0x0734, LOAD_WAIT, 1},                  // MEM_BOUND_STALLS.LOAD
    {GRACEMONT, 0x8105, LOAD_WAIT, 1},                  // LD_HEAD.L1_MISS_AT_RET
    {GRACEMONT, 0xff05, LOAD_WAIT, 1},                  // .ANY_AT_RET

    {ZEN, 0x0076, ALWAYS, 1},           // ls_not_halted_cyc
    {ZEN4, 0x100000120, ALWAYS, 1},     // ls_not_halted_p0_cyc.p0_freq_cyc
    {ZEN, 0x00c0, INSTRUCTION, 1},      // ex_ret_instr
    {ZEN, 0x00c1, RETIRING, SLOTS},     // ex_ret_ops
    {ZEN4, 0x1000000c2, ROUND, SLOTS},  // ex_ret_ucode_ops
    {ZEN, 0x00c2, BRANCH, 1},           // ex_ret_brn
    {ZEN, 0x00c3, MISPREDICT, 1},       // ex_ret_brn_misp
    {ZEN, 0x00c8, RETURN, 1},           // ex_ret_near_ret
    {ZEN, 0x0129, LOAD, 1},             // ls_dispatch
    {ZEN, 0x0229, STORE, 1},
    {ZEN, 0x0729, LOAD, 1},
    {ZEN, 0x0729, STORE, 1},
    {ZEN, 0x0040, LOAD, 1},  // ls_dc_accesses
    {ZEN, 0x0040, STORE, 1},
    {ZEN, 0xc860, LOAD_MISS, 1},  // l2_request_g1
    {ZEN, 0xc860, STORE_MISS, 1},
    {ZEN4, 0xe860, LOAD_MISS, 1},
    {ZEN4, 0xe860, STORE_MISS, 1},
    {ZEN, 0x1060, FETCH_MISS, 1},
    {ZEN4, 0x10000188e, FETCH_MISS, 1},                       // ic_tag_hit_miss.instruction_cache_miss
    {ZEN, 0x00a9, FETCH_WAIT | LASTS, 1},                     // de_op_queue_empty
    {ZEN, 0x00d3, DIVIDE | LASTS, 1},                         // ex_div_busy
    {ZEN4, 0x1000001a0, FETCH_WAIT, SLOTS},                   // de_no_dispatch_per_slot.no_ops_from_frontend
    {ZEN4, 0x100001ea0, BACK_END, SLOTS},                     // .backend_stalls
    {ZEN4, 0x1000060a0, SIBLING, SLOTS},                      // .smt_contention
    {ZEN4, 0x01d6, FETCH_WAIT | BAD_SPECULATION | LASTS, 1},  // ex_no_retire.empty
    {ZEN4, 0x02d6, BACK_END | LASTS, 1},                      // .not_complete
    {ZEN4, 0xa2d6, LOAD_WAIT | LASTS, 1},                     // .load_not_complete
    {ZEN4, 0x1bd6, ALWAYS & ~RETIRING, 1},                    // .all
};

// Each of these belongs to every event whose unit mask includes its own.
static const Term unit_mask_bits[] = {
    // CYCLE_ACTIVITY adds up the bits whose conditions hold, so a counter mask of the same value asks for
    // all.
    {BIG, 0x01a3, LOAD_WAIT | LASTS, 0x01},         // .CYCLES_L2_MISS
    {BIG, 0x02a3, LOAD_WAIT | LASTS, 0x02},         // .CYCLES_L3_MISS
    {BIG, 0x04a3, NOT_EXECUTING | LASTS, 0x04},     // .STALLS_TOTAL
    {BIG, 0x08a3, LOAD_WAIT | LASTS, 0x08},         // .CYCLES_L1D_MISS
    {BIG, 0x10a3, LOAD_WAIT | LOAD | LASTS, 0x10},  // .CYCLES_MEM_ANY
    {GRACEMONT, 0x2071, FETCH_WAIT, SLOTS},         // TOPDOWN_FE_BOUND.ICACHE
    {GRACEMONT, 0x0473, BAD_SPECULATION, SLOTS},    // TOPDOWN_BAD_SPECULATION.MISPREDICT
    {GRACEMONT, 0x0274, MEMORY_WAIT, SLOTS},        // TOPDOWN_BE_BOUND.MEM_SCHEDULER
    {GRACEMONT, 0x0874, DIVIDE, SLOTS},             // .NON_MEM_SCHEDULER
    // de_src_op_disp.decoder. Zen has no event for recovery, so it follows the wrong path to the end.
    {ZEN, 0x01aa, RETIRING | BAD_SPECULATION, SLOTS},
};

static unsigned truths_of(CycleKind kind) {
  static const unsigned of_others[CYCLE_KINDS] = {
      [CYCLE_ROUND] = ROUND,
      [CYCLE_FETCH_MISS] = FETCH_MISS | FETCH_WAIT,
      [CYCLE_FETCH_WAIT] = FETCH_WAIT,
      [CYCLE_LOAD_WAIT] = LOAD_WAIT,
      [CYCLE_STORE_WAIT] = STORE_WAIT,
      [CYCLE_DIVIDE] = DIVIDE,
      [CYCLE_WRONG_PATH] = WRONG_PATH,
      [CYCLE_RECOVERY] = RECOVERY,
      [CYCLE_RETURN] = INSTRUCTION | BRANCH | RETURN | LOAD | LOAD_HIT,
      [CYCLE_RETURN_WITH_MISS] = INSTRUCTION | BRANCH | RETURN | LOAD | LOAD_MISS,
  };
  if (kind >= CYCLE_ROUND) {
    return of_others[kind];
  }
  return kind | INSTRUCTION | ((kind & (LOAD | LOAD_MISS)) == LOAD ? LOAD_HIT : 0);
}

// On the sibling's turn, the kind is that of the thread's own cycle before it.
static bool holds(const Term* term, CycleKind kind, Turn turn) {
  if (turn == TURN_SIBLINGS && !(term->when & LASTS)) {
    return term->when & SIBLING;
  }
  return term->when & (truths_of(kind) | (turn == TURN_ALONE ? ALONE : 0));
}

static void add_term(const Term* term, Core core, Turn turn, uint8_t* amounts) {
  static const int slots[] = {
      [CORE_SKYLAKE] = 4, [CORE_GOLDEN_COVE] = 6, [CORE_GRACEMONT] = 5, [CORE_ZEN2] = 6, [CORE_ZEN4] = 6};
  int amount = term->amount > 0 ? term->amount : slots[core] - (term->amount == SLOTS_BUT_ONE);
  for (CycleKind kind = 0; kind < CYCLE_KINDS; kind++) {
    if ((term->cores & BIT(core)) && holds(term, kind, turn)) {
      amounts[kind] += amount;
    }
  }
}

Event event_of(Core core, uint64_t encoding, Turn turn) {
  const uint64_t unit_mask = 0xff00;
  bool crystal = core == CORE_SKYLAKE && (encoding == 0x013c || encoding == 0x023c);
  Event event = {.divisor = crystal ? CYCLES_PER_CRYSTAL_TICK : 1};
  for (const Term* term = whole_events; term < whole_events + ARRAY_SIZE(whole_events); term++) {
    if (term->encoding == encoding) {
      add_term(term, core, turn, event.amounts);
    }
  }
  for (const Term* term = unit_mask_bits; term < unit_mask_bits + ARRAY_SIZE(unit_mask_bits); term++) {
    if (term->encoding == (encoding & (term->encoding | ~unit_mask))) {
      add_term(term, core, turn, event.amounts);
    }
  }
  return event;
}
