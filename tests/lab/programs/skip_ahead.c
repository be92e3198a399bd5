// SPDX-License-Identifier: GPL-2.0-or-later
// Appears to run 2^50 instructions, in steps small enough for a driver to see each wrap.
#include "lab_calls.h"

int main(void) {
  for (int step = 0; step < 1 << 10; ++step) lab_call(LAB_SKIP, 1ULL << 40, 0);
  return 0;
}
