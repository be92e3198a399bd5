// SPDX-License-Identifier: GPL-2.0-or-later
// The entries that AMD adds to the local APIC's vector table. IBS interrupts through one of them.
#include "model.h"

#include "hw/i386/apic_internal.h"

enum { FEATURES = 0x40, ENTRY_0 = 0x50, ENTRY_COUNT_SHIFT = 16 };

#define VECTOR_AND_TYPE 0x7ff

static uint32_t* entry_at(Pmu* pmu, unsigned index) {
  bool exists = pmu->design.ibs && index >= ENTRY_0 && index < ENTRY_0 + EXTENDED_LVT_ENTRIES;
  return exists ? &pmu->extended_lvt[index - ENTRY_0] : NULL;
}

void extended_apic_reset(Pmu* pmu) {
  for (unsigned i = 0; i < EXTENDED_LVT_ENTRIES; i++) {
    pmu->extended_lvt[i] = APIC_LVT_MASKED;
  }
}

bool pmu_apic_read(CPUX86State* env, unsigned index, uint32_t* value) {
  if (index == FEATURES && pmu_of(env)->design.ibs) {
    *value = EXTENDED_LVT_ENTRIES << ENTRY_COUNT_SHIFT;
    return true;
  }
  const uint32_t* entry = entry_at(pmu_of(env), index);
  if (entry) {
    *value = *entry;
  }
  return entry;
}

bool pmu_apic_write(CPUX86State* env, unsigned index, uint32_t value) {
  uint32_t* entry = entry_at(pmu_of(env), index);
  if (entry) {
    *entry = value & (VECTOR_AND_TYPE | APIC_LVT_MASKED);
  }
  return entry;
}
