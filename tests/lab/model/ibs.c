// SPDX-License-Identifier: GPL-2.0-or-later
// AMD's instruction-based sampling. Each instruction is one fetch and one op, and the one during which
// a count reaches its maximum is sampled. Counting then rests until the valid bit is cleared.
#include "model.h"

#define FETCH_CONTROL 0xc0011030
#define FETCH_ADDRESS 0xc0011031
#define FETCH_PHYSICAL 0xc0011032
#define OP_CONTROL 0xc0011033
#define OP_ADDRESS 0xc0011034
#define OP_DATA 0xc0011035
#define OP_SOURCE 0xc0011036
#define OP_MEMORY 0xc0011037
#define DATA_ADDRESS 0xc0011038
#define DATA_PHYSICAL 0xc0011039
#define INTERRUPT_CONTROL 0xc001103a
#define BRANCH_TARGET 0xc001103b
#define FETCH_EXTENSION 0xc001103c

#define INTERRUPT_ENTRY_VALID BIT_ULL(8)

#define FETCH_ENABLE BIT_ULL(48)
#define FETCH_VALID BIT_ULL(49)
#define FETCH_COMPLETE BIT_ULL(50)
#define FETCH_L1_MISS BIT_ULL(51)
#define FETCH_PHYSICAL_VALID BIT_ULL(52)
#define FETCH_RANDOMIZE BIT_ULL(57)
#define FETCH_L3_MISS_ONLY BIT_ULL(59)

#define OP_L3_MISS_ONLY BIT_ULL(16)
#define OP_ENABLE BIT_ULL(17)
#define OP_VALID BIT_ULL(18)
#define OP_COUNT_OPS BIT_ULL(19)
#define OP_MAXIMUM_HIGH MAKE_64BIT_MASK(20, 7)

#define DATA_RETURN BIT_ULL(34)
#define DATA_TAKEN BIT_ULL(35)
#define DATA_MISPREDICTED BIT_ULL(36)
#define DATA_BRANCH BIT_ULL(37)

#define SOURCE_DRAM 3

#define MEMORY_LOAD BIT_ULL(0)
#define MEMORY_STORE BIT_ULL(1)
#define MEMORY_L1_MISS BIT_ULL(7)
#define MEMORY_ADDRESS_VALID BIT_ULL(17)
#define MEMORY_PHYSICAL_VALID BIT_ULL(18)
#define MEMORY_L2_MISS BIT_ULL(20)

enum {
  HIDDEN_BITS = 4,  // The maxima, and the fetch count, are in units of 16.
  FIELD_BITS = 16,
  FETCH_COUNT_SHIFT = 16,
  OP_COUNT_SHIFT = 32,
  OP_COUNT_BITS = 27,
  OP_RANDOM_BITS = 7,
  TAG_TO_RETIRE_SHIFT = 16,
  LATENCY_SHIFT = 32,  // Of a fetch, and of a load that missed.
};

uint32_t ibs_capabilities(const Design* design) {
  const uint32_t zen_4_extensions = BIT(11);
  return MAKE_64BIT_MASK(0, 10) | (design->core == CORE_ZEN4 ? zen_4_extensions : 0);
}

Register ibs_register(Pmu* pmu, uint32_t address) {
  static uint64_t interrupt_control = INTERRUPT_ENTRY_VALID | EXTENDED_LVT_IBS;
  static uint64_t tlb_refill_latency = 0;
  Ibs* ibs = &pmu->ibs;
  bool zen_4 = pmu->design.core == CORE_ZEN4;
  if (address < FETCH_CONTROL || address > FETCH_EXTENSION) {
    return (Register){.kind = MSR_FOREIGN};
  }
  if (!pmu->design.ibs) {
    return (Register){.kind = MSR_ABSENT};
  }
  switch (address) {
    case FETCH_CONTROL:
      return (Register){MSR_PLAIN, &ibs->fetch_control, MAKE_64BIT_MASK(0, zen_4 ? 62 : 59)};
    case FETCH_ADDRESS:
      return (Register){MSR_PLAIN, &ibs->fetch_address, UINT64_MAX};
    case FETCH_PHYSICAL:
      return (Register){MSR_PLAIN, &ibs->fetch_physical, UINT64_MAX};
    case OP_CONTROL:
      return (Register){MSR_PLAIN, &ibs->op_control,
                        (MAKE_64BIT_MASK(0, 27) & ~(zen_4 ? 0 : OP_L3_MISS_ONLY)) |
                            MAKE_64BIT_MASK(OP_COUNT_SHIFT, OP_COUNT_BITS)};
    case OP_ADDRESS:
      return (Register){MSR_PLAIN, &ibs->op_address, UINT64_MAX};
    case OP_DATA:
      return (Register){MSR_PLAIN, &ibs->op_data, UINT64_MAX};
    case OP_SOURCE:
      return (Register){MSR_PLAIN, &ibs->op_source, UINT64_MAX};
    case OP_MEMORY:
      return (Register){MSR_PLAIN, &ibs->op_memory, UINT64_MAX};
    case DATA_ADDRESS:
      return (Register){MSR_PLAIN, &ibs->data_address, UINT64_MAX};
    case DATA_PHYSICAL:
      return (Register){MSR_PLAIN, &ibs->data_physical, UINT64_MAX};
    case INTERRUPT_CONTROL:
      return (Register){MSR_READ_ONLY, &interrupt_control};
    case BRANCH_TARGET:
      return (Register){MSR_PLAIN, &ibs->branch_target, UINT64_MAX};
    default:
      return (Register){MSR_READ_ONLY, &tlb_refill_latency};
  }
}

bool ibs_enabled(const Pmu* pmu) {
  return (pmu->ibs.fetch_control & FETCH_ENABLE) || (pmu->ibs.op_control & OP_ENABLE);
}

// How far a sampler has counted. Its maximum is 0 while it rests.
typedef struct Progress {
  uint64_t count;
  uint64_t maximum;
} Progress;

static Progress fetch_progress(const Ibs* ibs) {
  uint64_t control = ibs->fetch_control;
  bool counting = (control & (FETCH_ENABLE | FETCH_VALID)) == FETCH_ENABLE;
  return (Progress){extract64(control, FETCH_COUNT_SHIFT, FIELD_BITS) << HIDDEN_BITS | ibs->fetch_phase,
                    counting ? extract64(control, 0, FIELD_BITS) << HIDDEN_BITS : 0};
}

static Progress op_progress(const Ibs* ibs) {
  uint64_t control = ibs->op_control;
  bool counting = (control & (OP_ENABLE | OP_VALID)) == OP_ENABLE;
  uint64_t maximum = extract64(control, 0, FIELD_BITS) << HIDDEN_BITS | (control & OP_MAXIMUM_HIGH);
  if (maximum && !(control & OP_COUNT_OPS)) {
    maximum -= ibs->op_jitter;
  }
  return (Progress){extract64(control, OP_COUNT_SHIFT, OP_COUNT_BITS), counting ? maximum : 0};
}

static uint64_t left(Progress progress) {
  return progress.maximum ? progress.maximum - MIN(progress.count, progress.maximum) : UINT64_MAX;
}

// No sample or interrupt is due any sooner, since instructions do not outrun cycles.
uint64_t ibs_cycles_left(const Pmu* pmu) {
  const Ibs* ibs = &pmu->ibs;
  uint64_t to_sample = MIN(left(fetch_progress(ibs)), left(op_progress(ibs)));
  return ibs->nmi_in ? MIN(to_sample, ibs->nmi_in) : to_sample;
}

// The same sequence in every run, so that exact guests repeat.
static uint64_t random_bits(Ibs* ibs, unsigned bits) {
  ibs->random = ibs->random * 6364136223846793005ULL + 1442695040888963407ULL;
  return ibs->random >> (64 - bits);
}

static bool find_physical(CPUX86State* env, uint64_t address, uint64_t* physical) {
  hwaddr page = cpu_get_phys_page_debug(env_cpu(env), address & TARGET_PAGE_MASK);
  *physical = page | (address & ~TARGET_PAGE_MASK);
  return page != (hwaddr)-1;
}

static void request_interrupt(Pmu* pmu) {
  if (!pmu->design.nmi_delay) {
    pmu->ibs.nmi_due = true;
  } else if (!pmu->ibs.nmi_in) {
    pmu->ibs.nmi_in = pmu->design.nmi_delay;
  }
}

static void set_fetch_count(Ibs* ibs, uint64_t count) {
  ibs->fetch_control = deposit64(ibs->fetch_control, FETCH_COUNT_SHIFT, FIELD_BITS, count >> HIDDEN_BITS);
  ibs->fetch_phase = extract64(count, 0, HIDDEN_BITS);
}

// A fetch that misses is served by level 2, so none misses level 3.
static void sample_fetch(CPUX86State* env, uint64_t maximum) {
  Ibs* ibs = &pmu_of(env)->ibs;
  uint64_t next_phase = ibs->fetch_control & FETCH_RANDOMIZE ? random_bits(ibs, HIDDEN_BITS) : 0;
  if (ibs->fetch_control & FETCH_L3_MISS_ONLY) {
    set_fetch_count(ibs, next_phase);
    return;
  }
  set_fetch_count(ibs, maximum | next_phase);
  ibs->fetch_address = env->pmu_inline[INLINE_ADDRESS];
  bool mapped = find_physical(env, ibs->fetch_address, &ibs->fetch_physical);
  bool missed = env->pmu_inline[INLINE_DID] & DID_MISS_FETCH;
  ibs->fetch_control = deposit64(ibs->fetch_control & ~(FETCH_PHYSICAL_VALID | FETCH_L1_MISS), LATENCY_SHIFT,
                                 FIELD_BITS, 1 + (missed ? FETCH_MISS_CYCLES : 0)) |
                       FETCH_VALID | FETCH_COMPLETE | (mapped ? FETCH_PHYSICAL_VALID : 0) |
                       (missed ? FETCH_L1_MISS : 0);
  request_interrupt(pmu_of(env));
}

static void describe_execution(CPUX86State* env, uint32_t did) {
  Ibs* ibs = &pmu_of(env)->ibs;
  uint64_t cycles = 1 + CACHE_MISS_CYCLES * ctpop32(did & (DID_MISS_LOAD | DID_MISS_STORE)) +
                    (did & DID_MISPREDICT ? BRANCH_MISS_CYCLES : 0) + (did & DID_DIVIDE ? DIVIDE_CYCLES : 0);
  ibs->op_address = env->pmu_inline[INLINE_ADDRESS];
  ibs->op_data = cycles << TAG_TO_RETIRE_SHIFT;
  if (did & DID_BRANCH) {
    ibs->op_data |= DATA_BRANCH | (did & DID_TAKE ? DATA_TAKEN : 0) |
                    (did & DID_MISPREDICT ? DATA_MISPREDICTED : 0) |
                    (branch_kind_of(did) == BRANCH_RETURN ? DATA_RETURN : 0);
  }
  ibs->branch_target = did & DID_TAKE ? env->pmu_inline[INLINE_TARGET] : 0;
}

// The cache has one level, so a miss goes to memory. Only a load reports its source and latency.
static void describe_access(CPUX86State* env, uint32_t did) {
  Ibs* ibs = &pmu_of(env)->ibs;
  ibs->op_source = ibs->op_memory = 0;
  if (!(did & (DID_LOAD | DID_STORE))) {
    return;
  }
  // An instruction that copies from one place to another is described by its load.
  bool loads = did & DID_LOAD;
  ibs->data_address = env->pmu_inline[loads ? INLINE_LOAD_ADDRESS : INLINE_STORE_ADDRESS];
  bool stores = (did & DID_STORE) && ibs->data_address == (uint64_t)env->pmu_inline[INLINE_STORE_ADDRESS];
  bool mapped = find_physical(env, ibs->data_address, &ibs->data_physical);
  ibs->op_memory = (loads ? MEMORY_LOAD : 0) | (stores ? MEMORY_STORE : 0) | MEMORY_ADDRESS_VALID |
                   (mapped ? MEMORY_PHYSICAL_VALID : 0);
  if (did & (loads ? DID_MISS_LOAD : DID_MISS_STORE)) {
    ibs->op_memory |= MEMORY_L1_MISS | MEMORY_L2_MISS;
  }
  if (did & DID_MISS_LOAD) {
    ibs->op_memory |= (uint64_t)CACHE_MISS_CYCLES << LATENCY_SHIFT;
    ibs->op_source = SOURCE_DRAM;
  }
}

static void set_op_count(Ibs* ibs, uint64_t count) {
  ibs->op_control = deposit64(ibs->op_control, OP_COUNT_SHIFT, OP_COUNT_BITS, count);
}

static void sample_op(CPUX86State* env) {
  Ibs* ibs = &pmu_of(env)->ibs;
  uint32_t did = env->pmu_inline[INLINE_DID];
  set_op_count(ibs, random_bits(ibs, OP_RANDOM_BITS));
  // Linux discards those bits when counting cycles, and relies on the noise of a real pipeline to keep
  // samples out of step with a loop.
  ibs->op_jitter = random_bits(ibs, HIDDEN_BITS);
  if ((ibs->op_control & OP_L3_MISS_ONLY) && !(did & (DID_MISS_LOAD | DID_MISS_STORE))) {
    return;
  }
  describe_execution(env, did);
  describe_access(env, did);
  ibs->op_control |= OP_VALID;
  request_interrupt(pmu_of(env));
}

void ibs_advance(CPUX86State* env, uint64_t cycles, uint64_t instructions) {
  Ibs* ibs = &pmu_of(env)->ibs;
  Progress fetch = fetch_progress(ibs);
  if (fetch.maximum && instructions) {
    if (instructions < left(fetch)) {
      set_fetch_count(ibs, fetch.count + instructions);
    } else {
      sample_fetch(env, fetch.maximum);
    }
  }
  Progress op = op_progress(ibs);
  uint64_t amount = ibs->op_control & OP_COUNT_OPS ? instructions : cycles;
  if (op.maximum && amount) {
    if (amount < left(op)) {
      set_op_count(ibs, op.count + amount);
    } else {
      sample_op(env);
    }
  }
}
