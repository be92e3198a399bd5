// SPDX-License-Identifier: GPL-2.0-or-later
// What a core can do in one cycle. Every event is defined by what it adds in each kind of cycle.
#pragma once

enum {
  CACHE_MISS_CYCLES = 20,
  FETCH_MISS_CYCLES = 12,
  DIVIDE_CYCLES = 16,
  BRANCH_MISS_CYCLES = 10,
  RECOVERY_CYCLES = 4,  // The last of those. In the others, ops of the wrong path are issued.
};

typedef enum CycleKind {
  // An instruction retires. These bits say what else it did.
  CYCLE_PLAIN = 0,
  CYCLE_WITH_LOAD = 1 << 0,
  CYCLE_WITH_STORE = 1 << 1,
  CYCLE_WITH_BRANCH = 1 << 2,
  CYCLE_WITH_LOAD_MISS = 1 << 3,
  CYCLE_WITH_STORE_MISS = 1 << 4,
  CYCLE_WITH_MISPREDICT = 1 << 5,
  // No instruction retires.
  CYCLE_ROUND = 1 << 6,  // The ops of a round of a REP instruction do.
  CYCLE_FETCH_MISS,      // The first cycle of a wait for code,
  CYCLE_FETCH_WAIT,      // and the others.
  CYCLE_LOAD_WAIT,
  CYCLE_STORE_WAIT,
  CYCLE_DIVIDE,
  CYCLE_WRONG_PATH,
  CYCLE_RECOVERY,
  // A near return retires, whose load hits or misses.
  CYCLE_RETURN,
  CYCLE_RETURN_WITH_MISS,
  CYCLE_KINDS,
} CycleKind;
