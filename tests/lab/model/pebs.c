// SPDX-License-Identifier: GPL-2.0-or-later
// Intel's precise event-based sampling. An overflow arms a counter, and its next event makes an assist due.
// The assist runs after that instruction: it writes a record to the debug store and reloads the counter.
#include "model.h"

#include "hw/i386/pc.h"

enum {
  PEBS_ENABLE = 0x3f1,
  DATA_CHOICE = 0x3f2,
  LATENCY_THRESHOLD = 0x3f6,
  DS_AREA = 0x600,
};

#define TRAP_LIKE BIT_ULL(6)
#define SAVES_REGISTERS BIT_ULL(7)
#define FORMAT(number) ((uint64_t)(number) << 8)
#define BASELINE BIT_ULL(14)

#define WITH_MEMORY BIT_ULL(0)
#define WITH_REGISTERS BIT_ULL(1)
#define WITH_XMM BIT_ULL(2)
#define WITH_BRANCHES (BIT_ULL(3) | MAKE_64BIT_MASK(24, 8))

enum {
  LATENCY_ENABLE_SHIFT = 32,
  HIT_LATENCY = 4,
  MISS_LATENCY = 2 * CACHE_MISS_CYCLES,  // The core waits for half of it.
  SOURCE_L1 = 0x01,
  SOURCE_DRAM = 0x0a,
  STORE_HIT_L1 = 1,
};

// The words of the debug store that follow those of the branch trace.
enum { DS_INDEX = 5, DS_MAXIMUM, DS_THRESHOLD, DS_RESETS, DS_WORDS = DS_RESETS + MAX_COUNTERS };

typedef struct Record {
  unsigned size;
  uint64_t words[64];
} Record;

static bool adaptive(const Design* design) {
  return design->core != CORE_SKYLAKE;
}

uint64_t pebs_capabilities(const Design* design) {
  return design->pebs ? TRAP_LIKE | SAVES_REGISTERS | (adaptive(design) ? FORMAT(4) | BASELINE : FORMAT(3))
                      : 0;
}

Register pebs_register(Pmu* pmu, uint32_t address) {
  const Design* design = &pmu->design;
  Pebs* pebs = &pmu->pebs;
  unsigned upper = adaptive(design) ? design->fixed : design->general;  // Else they enable load latency.
  switch (design->pebs ? address : 0) {
    case PEBS_ENABLE:
      return (Register){MSR_PLAIN, &pebs->enable,
                        MAKE_64BIT_MASK(0, design->general) | MAKE_64BIT_MASK(32, upper)};
    case DATA_CHOICE:
      return (Register){adaptive(design) ? MSR_PLAIN : MSR_ABSENT, &pebs->data_choice,
                        WITH_MEMORY | WITH_REGISTERS | WITH_XMM, WITH_BRANCHES};
    case LATENCY_THRESHOLD:
      return (Register){MSR_PLAIN, &pebs->latency_threshold, UINT16_MAX};
    case DS_AREA:
      return (Register){MSR_PLAIN, &pebs->area, UINT64_MAX};
    default:
      return (Register){.kind = MSR_FOREIGN};
  }
}

bool pebs_enabled(const Pmu* pmu) {
  return pmu->pebs.enable;
}

// Skylake has assists for events of retirement in general counters, and later cores for every event.
bool pebs_samples(const Pmu* pmu, unsigned index) {
  uint8_t code = pmu->counters[index].selection;
  bool capable = adaptive(&pmu->design) || (index < MAX_GENERAL && code >= 0xc0 && code <= 0xd3);
  return capable && (pmu->pebs.enable & global_bit(index));
}

static bool times_loads(Core core, uint16_t encoding) {
  return encoding == (core == CORE_GRACEMONT ? 0x05d0 : 0x01cd);
}

static bool times_stores(Core core, uint16_t encoding) {
  return (core == CORE_GRACEMONT && encoding == 0x06d0) || (core == CORE_GOLDEN_COVE && encoding == 0x02cd);
}

uint64_t pebs_plain_encoding(const Pmu* pmu, unsigned index, uint64_t encoding) {
  const uint64_t loads = 0x81d0, loads_that_miss = 0x08d1, stores = 0x82d0;
  const Pebs* pebs = &pmu->pebs;
  if (index >= MAX_GENERAL || !(pebs->enable & BIT(index))) {
    return encoding;
  }
  bool timing = adaptive(&pmu->design) || (pebs->enable >> LATENCY_ENABLE_SHIFT & BIT(index));
  if (timing && times_loads(pmu->design.core, encoding) && pebs->latency_threshold < MISS_LATENCY) {
    return pebs->latency_threshold < HIT_LATENCY ? loads : loads_that_miss;
  }
  return times_stores(pmu->design.core, encoding) ? stores : encoding;
}

static void put(Record* record, uint64_t word) {
  record->words[record->size++] = cpu_to_le64(word);
}

static void put_registers(CPUX86State* env, Record* record) {
  static const unsigned format_3_order[] = {R_EAX, R_EBX, R_ECX, R_EDX, R_ESI, R_EDI, R_EBP, R_ESP};
  put(record, cpu_compute_eflags(env));
  put(record, env->eip);
  for (unsigned i = 0; i < CPU_NB_REGS; i++) {
    bool reordered = !adaptive(&pmu_of(env)->design) && i < ARRAY_SIZE(format_3_order);
    put(record, env->regs[reordered ? format_3_order[i] : i]);
  }
}

// The address, source, latency and transaction words. Only events of loads and stores fill them.
static void put_access(CPUX86State* env, unsigned index, Record* record) {
  const Pmu* pmu = pmu_of(env);
  Core core = pmu->design.core;
  uint16_t encoding = index < MAX_GENERAL ? pmu->selects[index] : 0;
  bool stores = encoding == 0x82d0 || times_stores(core, encoding);
  bool timed = times_loads(core, encoding) || times_stores(core, encoding);
  bool addressed = timed || ((encoding & 0xff) >= 0xd0 && (encoding & 0xff) <= 0xd3);
  uint32_t did = env->pmu_inline[INLINE_DID];
  stores |= !(did & DID_LOAD);
  bool missed = did & (stores ? DID_MISS_STORE : DID_MISS_LOAD);
  uint64_t latency = missed ? MISS_LATENCY : HIT_LATENCY;

  put(record, addressed ? env->pmu_inline[stores ? INLINE_STORE_ADDRESS : INLINE_LOAD_ADDRESS] : 0);
  if (timed) {
    put(record, missed ? SOURCE_DRAM : SOURCE_L1);
    // Alder Lake gives the instruction's latency, and above it the cache's.
    put(record, adaptive(&pmu->design) ? latency << 32 | latency : latency);
  } else {
    put(record, addressed && stores && !missed ? STORE_HIT_L1 : 0);
    put(record, 0);
  }
  put(record, 0);
}

static uint64_t time_stamp(CPUX86State* env) {
  env_cpu(env)->can_do_io = 1;  // Under -icount, QEMU otherwise refuses to read the clock.
  return cpu_get_tsc(env) + env->tsc_offset;
}

static void fill_format_3(CPUX86State* env, unsigned index, Record* record) {
  put_registers(env, record);
  put(record, global_bit(index));
  put_access(env, index, record);
  uint64_t transaction = record->words[--record->size];  // Here it follows the eventing address.
  put(record, env->pmu_inline[INLINE_ADDRESS]);
  put(record, transaction);
  put(record, time_stamp(env));
}

static void fill_adaptive(CPUX86State* env, unsigned index, Record* record) {
  const Pmu* pmu = pmu_of(env);
  bool chooses = index < MAX_GENERAL ? pmu->selects[index] & SELECT_ADAPTIVE
                                     : pmu->fixed_control & FIXED_ADAPTIVE(index - MAX_GENERAL);
  uint64_t groups = chooses ? pmu->pebs.data_choice : 0;
  put(record, 0);
  put(record, env->pmu_inline[INLINE_ADDRESS]);
  put(record, global_bit(index));
  put(record, time_stamp(env));
  if (groups & WITH_MEMORY) {
    put_access(env, index, record);
  }
  if (groups & WITH_REGISTERS) {
    put_registers(env, record);
  }
  for (unsigned i = 0; (groups & WITH_XMM) && i < CPU_NB_REGS; i++) {
    put(record, env->xmm_regs[i].ZMM_Q(0));
    put(record, env->xmm_regs[i].ZMM_Q(1));
  }
  record->words[0] = cpu_to_le64(groups | (uint64_t)(record->size * sizeof(uint64_t)) << 48);
}

// By linear address, through the page tables of the sampled code. So under page-table isolation, the
// kernel must have mapped the store in user mode's tables too.
static bool copy(CPUX86State* env, uint64_t address, void* bytes, size_t size, bool to_guest) {
  return cpu_memory_rw_debug(env_cpu(env), address, bytes, size, to_guest) == 0;
}

static void assist(CPUX86State* env, unsigned index) {
  Pmu* pmu = pmu_of(env);
  uint64_t store[DS_WORDS];
  if (!copy(env, pmu->pebs.area, store, sizeof store, false)) {
    return;
  }
  // What a stall has counted beyond the sampled event belongs to the next period.
  Counter* counter = &pmu->counters[index];
  uint64_t reset = le64_to_cpu(store[DS_RESETS + index]) & counter_mask(pmu);
  counter->value = MIN(reset + counter->value - 1, counter_mask(pmu));
  pmu->global_status &= ~global_bit(index);

  Record record = {0};
  (adaptive(&pmu->design) ? fill_adaptive : fill_format_3)(env, index, &record);
  uint64_t start = le64_to_cpu(store[DS_INDEX]);
  uint64_t end = start + record.size * sizeof(uint64_t);
  if (end > le64_to_cpu(store[DS_MAXIMUM]) || !copy(env, start, record.words, end - start, true)) {
    return;
  }
  store[DS_INDEX] = cpu_to_le64(end);
  copy(env, pmu->pebs.area + DS_INDEX * sizeof(uint64_t), &store[DS_INDEX], sizeof(uint64_t), true);
  if (end >= le64_to_cpu(store[DS_THRESHOLD])) {
    pmu->global_status |= STATUS_PEBS_THRESHOLD;
    pmu_request_nmi(pmu, counter);
  }
}

void pebs_assist(CPUX86State* env) {
  Pebs* pebs = &pmu_of(env)->pebs;
  FOR_EACH_COUNTER(i, pebs->due) {
    assist(env, i);
  }
  pebs->due = 0;
}
