// SPDX-License-Identifier: GPL-2.0-or-later
// special WHAT ...: spends its time in code that is awkward to name.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

// In callee.c.
void callee(void);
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

static void through_stub(void) {
  REPEAT_FOR(400) for (int i = 0; i < 100000; ++i) callee();
}

static void in_vdso(void) {
  struct timespec now;
  REPEAT_FOR(200) for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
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
