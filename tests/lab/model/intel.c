// SPDX-License-Identifier: GPL-2.0-or-later
// Intel's architectural performance monitoring: its registers and CPUID leaves.
#include "model.h"

enum {
  COUNTER_0 = 0xc1,
  SELECT_0 = 0x186,
  FIXED_0 = 0x309,
  PERF_METRICS = 0x329,
  CAPABILITIES = 0x345,
  FIXED_CONTROL = 0x38d,
  GLOBAL_STATUS = 0x38e,
  GLOBAL_CONTROL = 0x38f,
  STATUS_CLEAR = 0x390,
  STATUS_SET = 0x391,
  WIDE_COUNTER_0 = 0x4c1,
  V6_GENERAL_0 = 0x1900,  // Four addresses for each counter: its value, then its select.
  V6_FIXED_0 = 0x1980,
};

#define LBR_FORMAT_WITH_INFO 5
#define FULL_WIDTH_WRITES BIT_ULL(13)
#define HAS_PERF_METRICS BIT_ULL(15)
#define GLOBAL_TOPDOWN_METRICS BIT_ULL(48)
#define STATUS_INDICATORS (BIT_ULL(55) | MAKE_64BIT_MASK(58, 6))

static const Register absent = {.kind = MSR_ABSENT};

// Version 2 stands for what a hypervisor offers, often without the full-width aliases.
static bool has_wide_counters(const Design* design) {
  return design->version > 2;
}

static bool has_adaptive_pebs(const Design* design) {
  return design->pebs && design->hybrid;
}

static Register general_counter(Pmu* pmu, unsigned index, bool wide) {
  if (index >= pmu->design.general) {
    return absent;
  }
  return (Register){MSR_PLAIN, &pmu->counters[index].value, counter_mask(pmu),
                    .ignored = wide ? 0 : UINT64_MAX, .sign_extends = !wide};
}

static Register fixed_counter(Pmu* pmu, unsigned index) {
  if (index >= pmu->design.fixed) {
    return absent;
  }
  return (Register){MSR_PLAIN, &pmu->counters[MAX_GENERAL + index].value, counter_mask(pmu)};
}

static Register event_select(Pmu* pmu, unsigned index) {
  if (index >= pmu->design.general) {
    return absent;
  }
  return (Register){MSR_PLAIN, &pmu->selects[index],
                    UINT32_MAX | (has_adaptive_pebs(&pmu->design) ? SELECT_ADAPTIVE : 0)};
}

static Register version_6_alias(Pmu* pmu, uint32_t address) {
  unsigned index = address % 0x80 / 4;
  if (pmu->design.version < 6) {
    return absent;
  }
  if (address % 4 == 0) {
    return address < V6_FIXED_0 ? general_counter(pmu, index, true) : fixed_counter(pmu, index);
  }
  return address % 4 == 1 && address < V6_FIXED_0 ? event_select(pmu, index) : absent;
}

static Register global_register(Pmu* pmu, uint32_t address) {
  const Design* design = &pmu->design;
  if (!design->version) {
    return absent;
  }
  uint64_t counters = MAKE_64BIT_MASK(0, design->general) | MAKE_64BIT_MASK(32, design->fixed) |
                      (design->core == CORE_GOLDEN_COVE ? GLOBAL_TOPDOWN_METRICS : 0);
  uint64_t status =
      counters | (design->lbr ? STATUS_LBR_FROZEN : 0) | (design->pebs ? STATUS_PEBS_THRESHOLD : 0);
  uint64_t fixed_controls = MAKE_64BIT_MASK(0, 4 * design->fixed);
  for (unsigned i = 0; has_adaptive_pebs(design) && i < design->fixed; i++) {
    fixed_controls |= FIXED_ADAPTIVE(i);
  }
  switch (address) {
    case FIXED_CONTROL:
      return (Register){MSR_PLAIN, &pmu->fixed_control, fixed_controls};
    case GLOBAL_STATUS:
      return (Register){MSR_READ_ONLY, &pmu->global_status};
    case GLOBAL_CONTROL:
      return (Register){MSR_PLAIN, &pmu->global_control, counters};
    case STATUS_CLEAR:
      return (Register){MSR_CLEARS, &pmu->global_status, status, STATUS_INDICATORS};
    default:
      return design->version < 4 ? absent
                                 : (Register){MSR_SETS, &pmu->global_status, status, STATUS_INDICATORS};
  }
}

static Register capabilities(Pmu* pmu) {
  const Design* design = &pmu->design;
  pmu->capabilities = FULL_WIDTH_WRITES | pebs_capabilities(design) |
                      (design->lbr ? LBR_FORMAT_WITH_INFO : 0) |
                      (design->core == CORE_GOLDEN_COVE ? HAS_PERF_METRICS : 0);
  return (Register){MSR_READ_ONLY, &pmu->capabilities};
}

static Register perf_metrics(Pmu* pmu) {
  if (pmu->design.core != CORE_GOLDEN_COVE) {
    return absent;
  }
  return (Register){MSR_PLAIN, &pmu->slot_metrics, UINT64_MAX, .before_read = slot_metrics_gather,
                    .after_write = slot_metrics_scatter};
}

Register intel_register(Pmu* pmu, uint32_t address) {
  bool wide = has_wide_counters(&pmu->design);
  switch (address) {
    case COUNTER_0 ... COUNTER_0 + MAX_GENERAL - 1:
      return general_counter(pmu, address - COUNTER_0, false);
    case WIDE_COUNTER_0 ... WIDE_COUNTER_0 + MAX_GENERAL - 1:
      return wide ? general_counter(pmu, address - WIDE_COUNTER_0, true) : absent;
    case SELECT_0 ... SELECT_0 + MAX_GENERAL - 1:
      return event_select(pmu, address - SELECT_0);
    case FIXED_0 ... FIXED_0 + MAX_FIXED - 1:
      return fixed_counter(pmu, address - FIXED_0);
    case PERF_METRICS:
      return perf_metrics(pmu);
    case CAPABILITIES:
      return wide ? capabilities(pmu) : absent;
    case FIXED_CONTROL ... STATUS_SET:
      return global_register(pmu, address);
    case V6_GENERAL_0 ... V6_FIXED_0 + 0x7f:
      return version_6_alias(pmu, address);
    default: {
      Register found = pebs_register(pmu, address);
      return found.kind == MSR_FOREIGN ? lbr_register(pmu, address) : found;
    }
  }
}

static void describe_counters(const Design* design, uint32_t* result) {
  // A hybrid CPU reports what its core types have in common.
  unsigned general = design->hybrid ? 6 : design->general;
  unsigned fixed = design->hybrid ? 3 : design->fixed;
  const unsigned known_events = 7;
  result[R_EAX] = design->version | general << 8 | design->width << 16 | known_events << 24;
  result[R_EBX] = BIT(3) | BIT(4);  // There is no last-level cache to count.
  result[R_ECX] = design->version >= 5 ? BIT(fixed) - 1 : 0;
  result[R_EDX] = fixed | design->width << 5;
}

void intel_cpuid(const Design* design, uint32_t leaf, uint32_t subleaf, uint32_t* result) {
  if (leaf == 1 && has_wide_counters(design)) {
    result[R_ECX] |= CPUID_EXT_PDCM | (design->pebs ? CPUID_EXT_DTES64 : 0);
    result[R_EDX] |= design->pebs ? CPUID_DTS : 0;
  } else if (leaf == 7 && subleaf == 0 && design->hybrid) {
    result[R_EDX] |= BIT(15);
  } else if (leaf == 0xa && design->version) {
    describe_counters(design, result);
  } else if (leaf == 0x1a && design->hybrid) {
    result[R_EAX] = (design->core == CORE_GOLDEN_COVE ? 0x40 : 0x20) << 24 | 1;
  }
}
