// SPDX-License-Identifier: GPL-2.0-or-later
// Golden Cove's PERF_METRICS: eight shares of the slots in fixed counter 3, a byte each. Behind each byte
// is a counter that no register shows.
#include "model.h"

enum { WHOLE = 0xff };

// Retiring, bad speculation, front end, back end; heavy operations, mispredicts, fetch latency, memory.
const uint64_t slot_metric_encodings[SLOT_METRICS] = {0x02c2, 0x04a4, 0x019c, 0x02a4,
                                                      0x01c2, 0x08a4, 0x019c, 0x10a4};

void slot_metrics_gather(Pmu* pmu) {
  uint64_t slots = pmu->counters[SLOTS_COUNTER].value;
  pmu->slot_metrics = 0;
  for (unsigned i = 0; slots && i < SLOT_METRICS; i++) {
    uint64_t share = (pmu->counters[MAX_COUNTERS + i].value * WHOLE + slots / 2) / slots;
    pmu->slot_metrics |= MIN(share, WHOLE) << (8 * i);
  }
}

// Software restores the slots first, and then their shares.
void slot_metrics_scatter(Pmu* pmu) {
  for (unsigned i = 0; i < SLOT_METRICS; i++) {
    pmu->counters[MAX_COUNTERS + i].value =
        pmu->counters[SLOTS_COUNTER].value * extract64(pmu->slot_metrics, 8 * i, 8) / WHOLE;
  }
}
