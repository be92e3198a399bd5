// SPDX-License-Identifier: GPL-2.0-or-later
// An x86 performance monitoring unit for QEMU's translator. docs/internals/lab.md describes it as seen from
// the guest.
//
// Translated code counts down a budget of cycles before each instruction (instrument.c) and reports
// fetches, memory accesses, divisions and branches (pipeline.c). A cycle is taken to retire a plain
// instruction unless the pipeline says that it is of another kind (cycle.h), and an event is what each
// kind adds (events.c). The counter registers lag behind: they catch up when the guest touches one or
// when a budget runs out, and budgets are set so that this happens no later than the next overflow
// (counters.c). A CPU's state is changed by its own thread only.
//
// While last-branch records (lbr.c), precise events (pebs.c) or instruction-based sampling (ibs.c) are on,
// code is translated anew with tracing: it also leaves each instruction's address, branch target and
// outcome behind.
#pragma once

#include "qemu/osdep.h"

#include "branch_kind.h"
#include "cpu.h"
#include "cycle.h"
#include "hooks.h"

enum {
  MAX_GENERAL = 8,
  MAX_FIXED = 4,
  MAX_COUNTERS = MAX_GENERAL + MAX_FIXED,  // General counters come first.
  SLOTS_COUNTER = MAX_GENERAL + 3,
  SLOT_METRICS = 8,
  ALL_COUNTERS = MAX_COUNTERS + SLOT_METRICS,
  CACHE_LINE_BITS = 6,
  CACHE_SETS = 64,
  CACHE_WAYS = 8,
  PREDICTOR_SLOTS = 4096,
  CYCLES_PER_CRYSTAL_TICK = 100,
  SMT_BUDGET = 10000,  // A sibling learns of a thread's cycles at least this often.
  LBR_DEPTH = 32,
  EXTENDED_LVT_ENTRIES = 4,
};

typedef struct Event {
  uint8_t amounts[CYCLE_KINDS];  // What a cycle of each kind adds.
  unsigned divisor;              // So much makes one count.
} Event;

// A context is a combination of these bits. Counters select the contexts that they count in.
enum { CONTEXT_USER = 1, CONTEXT_GUEST = 2, CONTEXT_COUNT = 4 };

// The use of CPUX86State.pmu_inline, which translated code reaches directly.
enum {
  INLINE_BUDGETS = 0,
  INLINE_FETCHED_LINES = CONTEXT_COUNT,  // The line of each context's latest instruction.
  INLINE_LOAD_ADDRESS = 2 * CONTEXT_COUNT,
  INLINE_STORE_ADDRESS,
  INLINE_ADDRESS,  // This and the following describe the latest instruction, while tracing.
  INLINE_TARGET,
  INLINE_DID,
};

// What translated code tells helper_pmu_retire about an instruction.
enum {
  DID_CONTEXT_MASK = CONTEXT_COUNT - 1,
  DID_CYCLE_SHIFT = 2,  // The next six are the bits of a CycleKind.
  DID_LOAD = CYCLE_WITH_LOAD << DID_CYCLE_SHIFT,
  DID_STORE = CYCLE_WITH_STORE << DID_CYCLE_SHIFT,
  DID_BRANCH = CYCLE_WITH_BRANCH << DID_CYCLE_SHIFT,
  DID_MISS_LOAD = CYCLE_WITH_LOAD_MISS << DID_CYCLE_SHIFT,  // The pipeline adds this and the next three.
  DID_MISS_STORE = CYCLE_WITH_STORE_MISS << DID_CYCLE_SHIFT,
  DID_MISPREDICT = CYCLE_WITH_MISPREDICT << DID_CYCLE_SHIFT,
  DID_MISS_FETCH = 1 << 8,
  DID_TAKE = 1 << 9,
  DID_REPEAT = 1 << 10,  // A round of a REP instruction, which will run again.
  DID_DIVIDE = 1 << 11,
  DID_TRACE = 1 << 12,
  DID_KIND_SHIFT = 13,  // A branch's BranchKind.
  DID_SLOT_SHIFT = 17,  // A conditional branch's slot in the predictor.
};

#define STATUS_LBR_FROZEN BIT_ULL(58)
#define STATUS_PEBS_THRESHOLD BIT_ULL(62)

#define SELECT_USER BIT_ULL(16)
#define SELECT_KERNEL BIT_ULL(17)
#define SELECT_INTERRUPT BIT_ULL(20)
#define SELECT_ENABLE BIT_ULL(22)
#define SELECT_ADAPTIVE BIT_ULL(34)
#define SELECT_GUEST_ONLY BIT_ULL(40)
#define SELECT_HOST_ONLY BIT_ULL(41)
#define FIXED_ADAPTIVE(index) BIT_ULL(32 + 4 * (index))

typedef enum Core { CORE_SKYLAKE, CORE_GOLDEN_COVE, CORE_GRACEMONT, CORE_ZEN2, CORE_ZEN4 } Core;

// What kind of PMU a CPU has. pmclab/pmus.py holds the choices.
typedef struct Design {
  Core core;
  bool amd;
  bool hybrid;
  bool lbr;
  bool pebs;
  bool ibs;
  bool smt;
  unsigned version;  // Intel: perfmon's, 0 for none. AMD: 0 legacy, 1 PerfCtrCore, 2 PerfMonV2.
  unsigned general;
  unsigned fixed;
  unsigned width;
  unsigned nmi_delay;  // Cycles from an overflow to its NMI.
  bool firmware_counters;
  bool drops_writes;
  bool drops_nmis;
} Design;

typedef struct Counter {
  uint64_t value;
  uint64_t nmi_in;  // Cycles until a delayed NMI; 0 if none is on its way.
  uint64_t phase;   // What the event's divisor has left over.
  bool armed;       // For PEBS.
  // Decoded from the control registers:
  uint64_t selection;  // The bits that chose the event.
  bool shares_core;    // Whether it was chosen for a shared core.
  Event event;         // After the counter mask and inversion.
  unsigned fastest;    // The largest of its amounts.
  unsigned contexts;   // A bit for each context that counts; 0 while stopped.
  bool interrupts;
  bool precise;
  bool any_thread;
} Counter;

typedef uint32_t CounterSet;

#define FOR_EACH_COUNTER(i, set) \
  for (CounterSet rest = (set), i; rest && (i = ctz32(rest), true); rest &= rest - 1)

typedef struct Cache {
  uint64_t lines[CACHE_SETS][CACHE_WAYS];  // Most recently used first.
} Cache;

// What a thread has done that its sibling's any-thread counters count.
typedef struct ThreadTotals {
  uint64_t cycles_alone;
  uint64_t recovery_cycles;
} ThreadTotals;

// Each context has its own caches and predictor, so that interrupts do not disturb a program's
// counts and tests can know them exactly.
typedef struct Context {
  int64_t granted;  // This, less the budget, is the cycles since the last catch-up.
  uint64_t stalls;  // Of those, the ones that retired no instruction.
  CounterSet counting;
  int64_t extras[ALL_COUNTERS];  // What those cycles add beyond what plain ones would.
  int64_t limits[ALL_COUNTERS];  // An extra that reaches this may overflow its counter.
  uint64_t edges_known;          // The cycles that have been searched for edges.
  CounterSet asserted;           // Those whose condition held in the last of them.
  ThreadTotals totals;
  ThreadTotals siblings_totals;  // As of the last catch-up.
  Cache code;
  Cache data;
  bool last_taken[PREDICTOR_SLOTS];
} Context;

typedef struct NmiInProgress {
  bool active;
  uint64_t return_ip;
  uint64_t return_sp;
  uint64_t instructions_before;
  uint64_t register_accesses;
} NmiInProgress;

typedef struct Lbr {
  uint64_t debug_control;
  uint64_t select;
  uint64_t top;
  uint64_t from[LBR_DEPTH];
  uint64_t to[LBR_DEPTH];
  uint64_t info[LBR_DEPTH];
  uint64_t recorded_at;  // The cycle of the latest record.
} Lbr;

typedef struct Pebs {
  uint64_t enable;
  uint64_t data_choice;
  uint64_t latency_threshold;
  uint64_t area;
  CounterSet due;  // Those that the latest instruction gets a record for.
} Pebs;

typedef struct Ibs {
  uint64_t fetch_control;
  uint64_t fetch_address;
  uint64_t fetch_physical;
  uint64_t op_control;
  uint64_t op_address;
  uint64_t op_data;
  uint64_t op_source;
  uint64_t op_memory;
  uint64_t data_address;
  uint64_t data_physical;
  uint64_t branch_target;
  uint64_t fetch_phase;  // The fetch count's low 4 bits, which no register shows.
  uint64_t op_jitter;    // How many cycles early the next op is tagged, when counting cycles.
  uint64_t random;
  uint64_t nmi_in;  // As a Counter's.
  bool nmi_due;
} Ibs;

// Holds no pointers: snapshots save it as bytes.
typedef struct Pmu {
  Design design;
  uint64_t selects[MAX_GENERAL];
  uint64_t fixed_control;
  uint64_t global_control;
  uint64_t global_status;
  uint64_t capabilities;
  uint64_t slot_metrics;
  Counter counters[ALL_COUNTERS];
  CounterSet edge_detectors;
  CounterSet watchers[CYCLE_KINDS];  // Those to which a cycle of this kind is not like a plain one.
  CounterSet asserts[CYCLE_KINDS];   // The edge detectors whose condition holds in it.
  Context contexts[CONTEXT_COUNT];
  uint64_t instructions;  // All that were counted, in any context.
  uint64_t cycles;        // Likewise.
  bool enabled;           // Some counter has its own enable bit set.
  bool shares_core;       // The sibling was awake when last seen.
  bool nmi_due;
  NmiInProgress nmi;
  Lbr lbr;
  Pebs pebs;
  Ibs ibs;
  uint32_t extended_lvt[EXTENDED_LVT_ENTRIES];
} Pmu;

// How one model-specific register behaves.
typedef struct Register {
  enum { MSR_FOREIGN, MSR_ABSENT, MSR_PLAIN, MSR_READ_ONLY, MSR_CLEARS, MSR_SETS } kind;
  uint64_t* storage;
  uint64_t valid;    // Bits that it holds.
  uint64_t ignored;  // Other bits that may be written without a fault.
  bool sign_extends;
  void (*before_read)(Pmu* pmu);
  void (*after_write)(Pmu* pmu);
} Register;

static inline Pmu* pmu_of(CPUX86State* env) {
  return env->pmu_model;
}

static inline unsigned context_of(uint32_t hflags) {
  return (hflags & HF_CPL_MASK ? CONTEXT_USER : 0) | (hflags & HF_GUEST_MASK ? CONTEXT_GUEST : 0);
}

static inline int64_t* budget_of(CPUX86State* env, unsigned context) {
  return &env->pmu_inline[INLINE_BUDGETS + context];
}

static inline BranchKind branch_kind_of(uint32_t did) {
  return extract32(did, DID_KIND_SHIFT, DID_SLOT_SHIFT - DID_KIND_SHIFT);
}

static inline uint64_t counter_mask(const Pmu* pmu) {
  return MAKE_64BIT_MASK(0, pmu->design.width);
}

// A counter's bit in the global control and status registers.
static inline uint64_t global_bit(unsigned counter) {
  return BIT_ULL(counter < MAX_GENERAL ? counter : 32 + counter - MAX_GENERAL);
}

// design.c
unsigned lab_setting(const char* name);

// events.c. An encoding is an event select's event and unit mask.
typedef enum Turn { TURN_ALONE, TURN_OWN, TURN_SIBLINGS } Turn;
Event event_of(Core core, uint64_t encoding, Turn turn);

// slot_metrics.c
extern const uint64_t slot_metric_encodings[SLOT_METRICS];
void slot_metrics_gather(Pmu* pmu);
void slot_metrics_scatter(Pmu* pmu);

// controls.c
void pmu_decode_controls(Pmu* pmu);

// counters.c
uint64_t pmu_cycles(CPUX86State* env);
void pmu_tally(CPUX86State* env, unsigned index, CycleKind kind, unsigned cycles);
void pmu_catch_up(CPUX86State* env);
void pmu_set_budgets(CPUX86State* env);
void pmu_end_budgets(CPUX86State* env);
void pmu_choose_translation(CPUX86State* env);
void pmu_request_nmi(Pmu* pmu, Counter* counter);
void pmu_raise_nmi(CPUX86State* env);

// pipeline.c
void pmu_forget(CPUX86State* env);

// intel.c and amd.c. The CPUID results are indexed by R_EAX and so on.
Register intel_register(Pmu* pmu, uint32_t address);
Register amd_register(Pmu* pmu, uint32_t address);
void intel_cpuid(const Design* design, uint32_t leaf, uint32_t subleaf, uint32_t* result);
void amd_cpuid(const Design* design, uint32_t leaf, uint32_t* result);

// lbr.c
Register lbr_register(Pmu* pmu, uint32_t address);
bool lbr_enabled(const Pmu* pmu);
void lbr_record_near(CPUX86State* env, uint32_t did);
void lbr_freeze(Pmu* pmu);

// pebs.c
Register pebs_register(Pmu* pmu, uint32_t address);
uint64_t pebs_capabilities(const Design* design);
bool pebs_enabled(const Pmu* pmu);
bool pebs_samples(const Pmu* pmu, unsigned index);
// For an event that times accesses, the plain event that counts the same ones. Any other is returned.
uint64_t pebs_plain_encoding(const Pmu* pmu, unsigned index, uint64_t encoding);
void pebs_assist(CPUX86State* env);  // The CPU's state must be that between two instructions.

// smt.c
bool smt_has_changed(CPUX86State* env);
bool smt_sibling_counts(CPUX86State* env);
ThreadTotals smt_take_siblings_news(CPUX86State* env, unsigned context);
uint64_t smt_any_thread_amount(uint64_t selection, ThreadTotals news);

// ibs.c
Register ibs_register(Pmu* pmu, uint32_t address);
uint32_t ibs_capabilities(const Design* design);
bool ibs_enabled(const Pmu* pmu);
uint64_t ibs_cycles_left(const Pmu* pmu);
void ibs_advance(CPUX86State* env, uint64_t cycles, uint64_t instructions);

// extended_apic.c
enum { EXTENDED_LVT_IBS = 0 };
void extended_apic_reset(Pmu* pmu);

// nmi_cost.c
struct LabNmiCost nmi_cost_take(void);

// channel.c
void channel_booted(void);
bool channel_wait(void);
void channel_receive(CPUState* cpu, uint64_t address, size_t size);
void channel_send(CPUState* cpu, uint64_t address, size_t size);
