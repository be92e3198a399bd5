// SPDX-License-Identifier: GPL-2.0-or-later
// Prints what the NMIs since the last call have cost, as the emulator measured them.
#include "lab_calls.h"

#include <inttypes.h>
#include <stdio.h>

int main(void) {
  struct LabNmiCost cost = {0};
  if (!lab_call(LAB_NMI_COST, (uintptr_t)&cost, 0)) {
    return 1;
  }
  double accesses = cost.nmis ? (double)cost.register_accesses / (double)cost.nmis : 0;
  printf("{\"nmis\": %" PRIu64 ", \"instructions\": %" PRIu64 ", \"msr_accesses\": %.2f}\n", cost.nmis,
         cost.median_instructions, accesses);
  return 0;
}
