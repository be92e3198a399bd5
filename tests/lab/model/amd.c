// SPDX-License-Identifier: GPL-2.0-or-later
// AMD's core performance counters: their registers and CPUID leaves.
#include "model.h"

#define LEGACY_SELECT_0 0xc0010000
#define LEGACY_COUNTER_0 0xc0010004
#define CORE_PAIR_0 0xc0010200  // A select, then its counter.
#define GLOBAL_STATUS 0xc0000300
#define GLOBAL_CONTROL 0xc0000301
#define STATUS_CLEAR 0xc0000302

static const Register absent = {.kind = MSR_ABSENT};

static Register counter(Pmu* pmu, unsigned index) {
  return (Register){MSR_PLAIN, &pmu->counters[index].value, counter_mask(pmu), UINT64_MAX};
}

static Register event_select(Pmu* pmu, unsigned index) {
  return (Register){MSR_PLAIN, &pmu->selects[index],
                    MAKE_64BIT_MASK(0, 36) | SELECT_GUEST_ONLY | SELECT_HOST_ONLY};
}

static Register global_register(Pmu* pmu, uint32_t address) {
  uint64_t counters = MAKE_64BIT_MASK(0, pmu->design.general);
  switch (address) {
    case GLOBAL_STATUS:
      return (Register){MSR_READ_ONLY, &pmu->global_status};
    case GLOBAL_CONTROL:
      return (Register){MSR_PLAIN, &pmu->global_control, counters};
    default:
      return (Register){MSR_CLEARS, &pmu->global_status, counters, UINT64_MAX};
  }
}

Register amd_register(Pmu* pmu, uint32_t address) {
  unsigned pair = (address - CORE_PAIR_0) / 2;
  switch (address) {
    case LEGACY_SELECT_0 ... LEGACY_SELECT_0 + 3:
      return event_select(pmu, address - LEGACY_SELECT_0);
    case LEGACY_COUNTER_0 ... LEGACY_COUNTER_0 + 3:
      return counter(pmu, address - LEGACY_COUNTER_0);
    case CORE_PAIR_0 ... CORE_PAIR_0 + 11:
      if (pmu->design.version < 1) {
        return absent;
      }
      return address % 2 ? counter(pmu, pair) : event_select(pmu, pair);
    case GLOBAL_STATUS ... STATUS_CLEAR:
      return pmu->design.version < 2 ? absent : global_register(pmu, address);
    default:
      return ibs_register(pmu, address);
  }
}

void amd_cpuid(const Design* design, uint32_t leaf, uint32_t* result) {
  if (leaf == 0x80000001) {
    result[R_ECX] |= (design->version >= 1 ? CPUID_EXT3_PERFCORE : 0) |
                     (design->ibs ? CPUID_EXT3_IBS | CPUID_EXT3_EXTAPIC : 0) |
                     (design->smt ? CPUID_EXT3_TOPOEXT : 0);
  } else if (leaf == 0x8000001b && design->ibs) {
    result[R_EAX] = ibs_capabilities(design);
  } else if (leaf == 0x80000022 && design->version >= 2) {
    result[R_EAX] = 1;
    result[R_EBX] = design->general;
  }
}
