// SPDX-License-Identifier: GPL-2.0-or-later
// special WHAT ...: spends its time in code that is awkward to name.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

// In callee.c.
void callee(const char** self, const char** stub);
void call_hidden(int ms);
void bare_label(void);

static void in_libraries(char** paths) {
  for (; *paths != NULL; paths += 2) {
    void* library = dlopen(paths[0], RTLD_NOW);
    void (*hot)(int) = (void (*)(int))dlsym(library, paths[1]);
    printf("%p\n", (void*)hot);
    hot(200);
    dlclose(library);
  }
}

// The dynamic section, for either width.
extern const struct Dynamic {
  long tag;
  const char** pointer;
} _DYNAMIC[];

static void end(int signal) {
  (void)signal;
  _exit(0);
}

// A CPU may never be interrupted in so short a stub. So its slot is pointed back at it, and it spins.
static void through_stub(void) {
  const char *self, *stub;
  callee(&self, &stub);
  const char** slot = NULL;
  for (const struct Dynamic* entry = _DYNAMIC; entry->tag != DT_NULL; ++entry) {
    if (entry->tag == DT_PLTGOT) slot = entry->pointer;
  }
  while (*slot != self) ++slot;
  if (mprotect((char*)slot - (uintptr_t)slot % 4096, 4096, PROT_READ | PROT_WRITE) != 0) abort();
  *slot = stub;
  // This clock is exact. setitimer() charges whole ticks, which on a shared CPU are not the time that it ran.
  timer_t timer;
  signal(SIGALRM, end);
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) != 0) abort();
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 200000000}, NULL);
  callee(&self, &stub);
}

static void in_vdso(void) {
  struct timespec now;
  // The C library's wrapper can take longer than this clock does.
  int (*read_clock)(clockid_t, struct timespec*) =
      dlsym(dlopen("linux-vdso.so.1", RTLD_NOW), "__vdso_clock_gettime");
  if (read_clock == NULL) read_clock = clock_gettime;
  REPEAT_FOR(200) for (int i = 0; i < 10000; ++i) read_clock(CLOCK_MONOTONIC_COARSE, &now);
}

int main(int argc, char** argv) {
  const char* what = argc > 1 ? argv[1] : "";
  if (strcmp(what, "dlopen") == 0) in_libraries(argv + 2);
  if (strcmp(what, "plt") == 0) through_stub();
  if (strcmp(what, "vdso") == 0) in_vdso();
  if (strcmp(what, "hidden") == 0) call_hidden(200);
  if (strcmp(what, "label") == 0) REPEAT_FOR(200) bare_label();
  return 0;
}
