// SPDX-License-Identifier: GPL-2.0-or-later
// Sets and removes a breakpoint in code that another CPU is running, as Linux does to patch itself.
// Prints how often the breakpoint was hit after it had gone, in a few seconds' tries.
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

enum { kBreakpoint = 0xcc, kNop = 0x90, kReturn = 0xc3, kSeconds = 3 };

static volatile unsigned char* code;
static atomic_bool removed;
static atomic_int hits;
static atomic_int late_hits;

static void count_hit(int signal) {
  (void)signal;
  ++hits;
}

static void* run_code(void* unused) {
  for (;;) {
    const int was_removed = removed;
    const int before = hits;
    ((void (*)(void))code)();
    if (was_removed) {
      late_hits += hits - before;
      removed = 0;
    }
  }
  return unused;
}

int main(void) {
  code = mmap(NULL, 2, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) err(1, "mmap");
  code[0] = kNop;
  code[1] = kReturn;
  signal(SIGTRAP, count_hit);
  pthread_t runner;
  pthread_create(&runner, NULL, run_code, NULL);

  for (unsigned round = 0, end = time(NULL) + kSeconds; time(NULL) < end; ++round) {
    code[0] = kBreakpoint;
    for (volatile unsigned wait = 0; wait < round % 4096; ++wait) {
    }
    code[0] = kNop;
    for (removed = 1; removed;) {
    }
  }
  printf("%d\n", late_hits);
  return 0;
}
