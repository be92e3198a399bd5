// SPDX-License-Identifier: GPL-2.0-or-later
// Turns the control registers into what each counter counts.
#include "model.h"

#define SELECT_ENCODING 0xf0000ffffULL  // The event, with AMD's upper bits, and the unit mask.
#define SELECT_EDGE BIT_ULL(18)
#define SELECT_ANY_THREAD BIT_ULL(21)
#define SELECT_INVERT BIT_ULL(23)
#define SELECT_COUNTER_MASK MAKE_64BIT_MASK(24, 8)

// Golden Cove counts some events on its first counters only.
static bool can_count(const Design* design, unsigned index, uint64_t encoding) {
  uint8_t code = encoding;
  if (design->core != CORE_GOLDEN_COVE || index >= MAX_GENERAL) {
    return true;
  }
  if (encoding == 0x04a4 || encoding == 0x08a4) {
    return index == 0;
  }
  return index < 4 || !((code < 0x90 && code != 0x3c) || (code >= 0xd0 && code <= 0xdf));
}

// With a counter mask, a cycle adds 1 if the event's amount reaches the mask or, inverted, if it does not.
static void apply_counter_mask(Event* event, uint64_t selection) {
  unsigned mask = extract64(selection, 24, 8);
  bool invert = mask && (selection & SELECT_INVERT);
  if (mask || (selection & SELECT_EDGE)) {
    for (CycleKind kind = 0; kind < CYCLE_KINDS; kind++) {
      event->amounts[kind] = (event->amounts[kind] >= MAX(mask, 1)) != invert;
    }
  }
}

static void include(CounterSet* set, unsigned index, bool member) {
  *set = deposit32(*set, index, 1, member);
}

// While the sibling is awake, a cycle's amount includes that of the sibling's cycle after it.
static Event masked_event(const Pmu* pmu, uint64_t selection) {
  uint64_t encoding = selection & SELECT_ENCODING;
  Event event = event_of(pmu->design.core, encoding, pmu->shares_core ? TURN_OWN : TURN_ALONE);
  apply_counter_mask(&event, selection);
  if (pmu->shares_core && !(selection & SELECT_EDGE)) {
    Event after = event_of(pmu->design.core, encoding, TURN_SIBLINGS);
    apply_counter_mask(&after, selection);
    for (CycleKind kind = 0; kind < CYCLE_KINDS; kind++) {
      event.amounts[kind] += after.amounts[kind];
    }
  }
  return event;
}

static void choose_event(Pmu* pmu, unsigned index, uint64_t select) {
  Counter* counter = &pmu->counters[index];
  uint64_t encoding = select & (pmu->design.amd ? SELECT_ENCODING : UINT16_MAX);
  uint64_t selection = select & (SELECT_EDGE | SELECT_INVERT | SELECT_COUNTER_MASK);
  if (can_count(&pmu->design, index, encoding)) {
    selection |= pebs_plain_encoding(pmu, index, encoding);
  }
  if (selection != counter->selection) {
    counter->phase = 0;
  } else if (counter->event.divisor && counter->shares_core == pmu->shares_core) {
    return;
  }
  counter->selection = selection;
  counter->shares_core = pmu->shares_core;
  counter->event = masked_event(pmu, selection);

  const uint8_t* amounts = counter->event.amounts;
  bool edge = selection & SELECT_EDGE;
  include(&pmu->edge_detectors, index, edge);
  counter->fastest = 0;
  for (CycleKind kind = 0; kind < CYCLE_KINDS; kind++) {
    include(&pmu->watchers[kind], index, edge || amounts[kind] != amounts[CYCLE_PLAIN]);
    include(&pmu->asserts[kind], index, edge && amounts[kind]);
    counter->fastest = MAX(counter->fastest, amounts[kind]);
  }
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
  choose_event(pmu, index, select);
  counter->interrupts = select & SELECT_INTERRUPT;
  counter->any_thread = !pmu->design.amd && (select & SELECT_ANY_THREAD);
  counter->contexts = 0;
  if (select & SELECT_ENABLE) {
    counter->contexts =
        contexts_of(select & SELECT_KERNEL, select & SELECT_USER, host || !guest, guest || !host);
  }
}

static void decode_fixed(Pmu* pmu, unsigned index) {
  // Instructions, cycles, reference cycles and slots. The core's clock never changes.
  static const uint64_t encodings[MAX_FIXED] = {0x00c0, 0x003c, 0x003c, 0x01a4};
  Counter* counter = &pmu->counters[MAX_GENERAL + index];
  uint64_t control = pmu->fixed_control >> (4 * index);
  choose_event(pmu, MAX_GENERAL + index, encodings[index]);
  counter->interrupts = control & 8;
  counter->any_thread = control & 4;
  counter->contexts = contexts_of(control & 1, control & 2, true, true);
}

static void decode_slot_metrics(Pmu* pmu) {
  for (unsigned i = 0; i < SLOT_METRICS; i++) {
    choose_event(pmu, MAX_COUNTERS + i, slot_metric_encodings[i]);
    pmu->counters[MAX_COUNTERS + i].contexts = pmu->counters[SLOTS_COUNTER].contexts;
  }
}

static void list_counters_by_context(Pmu* pmu) {
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    CounterSet counting = 0;
    for (unsigned i = 0; i < ALL_COUNTERS; i++) {
      counting |= (pmu->counters[i].contexts >> context & 1) << i;
    }
    pmu->contexts[context].counting = counting;
  }
}

void pmu_decode_controls(Pmu* pmu) {
  for (unsigned i = 0; i < pmu->design.general; i++) {
    decode_general(pmu, i);
  }
  for (unsigned i = 0; i < pmu->design.fixed; i++) {
    decode_fixed(pmu, i);
  }
  bool enabled = false;
  for (unsigned i = 0; i < MAX_COUNTERS; i++) {
    Counter* counter = &pmu->counters[i];
    enabled |= counter->contexts != 0;
    if (!(pmu->global_control & global_bit(i))) {
      counter->contexts = 0;
    }
    counter->precise = pebs_samples(pmu, i);
    counter->armed &= counter->value == 0;  // Writing the counter disarms it.
  }
  qatomic_set(&pmu->enabled, enabled);
  if (pmu->design.core == CORE_GOLDEN_COVE) {
    decode_slot_metrics(pmu);
  }
  list_counters_by_context(pmu);
}
