// SPDX-License-Identifier: GPL-2.0-or-later
// driver main|thread|coroutine MS: calls work(), which another file has, for so many milliseconds.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

void work(void);

static long milliseconds;

__attribute__((noinline)) static void middle(void) {
  while (clock() < milliseconds * 1000) work();
}

static void* in_thread(void* argument) {
  middle();
  return argument;
}

#ifdef __GLIBC__
static void in_coroutine(void) {
  middle();
  milliseconds = 0;
}

static int run_coroutine(void) {
  static char stack[1 << 16];
  static ucontext_t home;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &home;
  makecontext(&coroutine, in_coroutine, 0);
  return swapcontext(&home, &coroutine);
}
#endif

int main(int argc, char** argv) {
  milliseconds = strtol(argv[argc - 1], NULL, 10);
  pthread_t thread = 0;
  if (strcmp(argv[1], "thread") == 0)
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
#ifdef __GLIBC__
  if (strcmp(argv[1], "coroutine") == 0) return run_coroutine();
#endif
  middle();
  return 0;
}
