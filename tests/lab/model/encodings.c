// SPDX-License-Identifier: GPL-2.0-or-later
// Turns the control registers into what each counter counts.
#include "model.h"

#define SKYLAKE BIT(CORE_SKYLAKE)
#define BIG (SKYLAKE | BIT(CORE_GOLDEN_COVE))
#define INTEL (BIG | BIT(CORE_GRACEMONT))
#define ZEN4 BIT(CORE_ZEN4)
#define ZEN (BIT(CORE_ZEN2) | ZEN4)

// The event, unit mask, edge, invert and counter mask fields, and AMD's upper event bits.
#define SELECT_ENCODING 0xfff84ffffULL

static const struct {
  unsigned cores;
  uint64_t encoding;
  Event event;
} encodings[] = {
    {INTEL, 0x003c, EVENT_CYCLES},
    {SKYLAKE, 0x013c, EVENT_CRYSTAL_TICKS},
    {INTEL & ~SKYLAKE, 0x013c, EVENT_CYCLES},
    {INTEL, 0x00c0, EVENT_INSTRUCTIONS},
    {INTEL, 0x00c4, EVENT_BRANCHES},
    {INTEL, 0x00c5, EVENT_BRANCH_MISSES},
    {INTEL, 0x81d0, EVENT_LOADS},
    {INTEL, 0x82d0, EVENT_STORES},
    {INTEL, 0x83d0, EVENT_ACCESSES},
    {BIG, 0x0151, EVENT_MISSES},
    {INTEL, 0x08d1, EVENT_LOAD_MISSES},
    {ZEN, 0x0076, EVENT_CYCLES},
    {ZEN4, 0x100000120, EVENT_CYCLES},
    {ZEN, 0x00c0, EVENT_INSTRUCTIONS},
    {ZEN, 0x00c2, EVENT_BRANCHES},
    {ZEN, 0x00c3, EVENT_BRANCH_MISSES},
    {ZEN, 0x0129, EVENT_LOADS},
    {ZEN, 0x0229, EVENT_STORES},
    {ZEN, 0x0729, EVENT_ACCESSES},
    {ZEN, 0x0040, EVENT_ACCESSES},
    {ZEN, 0xc860, EVENT_MISSES},
    {ZEN4, 0xe860, EVENT_MISSES},
};

static Event event_of(const Design* design, unsigned counter, uint64_t select) {
  // Golden Cove counts the events below 0x90 and its memory events on counters 0 to 3 only.
  uint8_t code = select;
  bool restricted = (code < 0x90 && code != 0x3c) || (code >= 0xd0 && code <= 0xdf);
  if (design->core == CORE_GOLDEN_COVE && counter >= 4 && restricted) {
    return EVENT_NONE;
  }
  for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
    if ((encodings[i].cores & BIT(design->core)) && encodings[i].encoding == (select & SELECT_ENCODING)) {
      return encodings[i].event;
    }
  }
  return EVENT_NONE;
}

static unsigned contexts_of(bool kernel, bool user, bool host, bool guest) {
  unsigned contexts = 0;
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    if ((context & CONTEXT_USER ? user : kernel) && (context & CONTEXT_GUEST ? guest : host)) {
      contexts |= BIT(context);
    }
  }
  return contexts;
}

static void decode_general(Pmu* pmu, unsigned index) {
  Counter* counter = &pmu->counters[index];
  uint64_t select = pmu->selects[index];
  bool host = select & SELECT_HOST_ONLY;
  bool guest = select & SELECT_GUEST_ONLY;
  counter->event = event_of(&pmu->design, index, select);
  counter->interrupts = select & SELECT_INTERRUPT;
  counter->contexts = 0;
  if (select & SELECT_ENABLE) {
    counter->contexts =
        contexts_of(select & SELECT_KERNEL, select & SELECT_USER, host || !guest, guest || !host);
  }
}

static void decode_fixed(Pmu* pmu, unsigned index) {
  // The core's clock never changes, so reference cycles are cycles.
  static const Event events[MAX_FIXED] = {EVENT_INSTRUCTIONS, EVENT_CYCLES, EVENT_CYCLES};
  Counter* counter = &pmu->counters[MAX_GENERAL + index];
  uint64_t control = pmu->fixed_control >> (4 * index);
  counter->event = events[index];
  counter->interrupts = control & 8;
  counter->contexts = contexts_of(control & 1, control & 2, true, true);
}

void pmu_decode_controls(Pmu* pmu) {
  for (unsigned i = 0; i < pmu->design.general; i++) {
    decode_general(pmu, i);
  }
  for (unsigned i = 0; i < pmu->design.fixed; i++) {
    decode_fixed(pmu, i);
  }
  pmu->enabled = false;
  for (unsigned i = 0; i < MAX_COUNTERS; i++) {
    pmu->enabled |= pmu->counters[i].contexts != 0;
    if (!(pmu->global_control & global_bit(i))) {
      pmu->counters[i].contexts = 0;
    }
  }
}
