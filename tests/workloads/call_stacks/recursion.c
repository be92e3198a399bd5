// SPDX-License-Identifier: GPL-2.0-or-later
// recursion DEPTH MILLIONS [WAY]: spins in bottom(), below DEPTH calls of descend() that take at
// least 256 bytes of stack each. WAY is `thread` or `signal` to begin there, or `clock` or `kernel`
// to spend the time in the vdso or in a system call.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long depth;
static long turns;
static const char* way = "";

__attribute__((noinline)) void bottom(void) {
  volatile long room[32] = {0};  // More than a leaf may keep below its stack pointer.
  struct timespec now;
  if (strcmp(way, "clock") == 0) {
    for (long turn = 0; turn < turns; turn += 20) clock_gettime(CLOCK_MONOTONIC, &now);
  } else if (strcmp(way, "kernel") == 0) {
    for (long turn = 0; turn < turns; turn += 100) getppid();
  } else {
    for (long turn = 0; turn < turns; ++turn) room[0] = room[0] + 1;
  }
}

__attribute__((noinline)) long descend(long left) {  // NOLINT(misc-no-recursion)
  volatile char room[240] = {0};
  if (left > 1) {
    descend(left - 1);
  } else {
    bottom();
  }
  return room[left % 240];
}

static void* in_thread(void* unused) {
  descend(depth);
  return unused;
}

static void in_handler(int number) {
  descend(depth);  // NOLINT(bugprone-signal-handler,cert-sig30-c): it interrupts only raise()
  __asm__ volatile("" : : "r"(number));
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  depth = strtol(argv[1], NULL, 10);
  turns = strtol(argv[2], NULL, 10) * 1000000;
  if (argc > 3) way = argv[3];
  if (strcmp(way, "thread") == 0) {
    pthread_t thread = 0;
    return pthread_create(&thread, NULL, in_thread, NULL) != 0 || pthread_join(thread, NULL) != 0;
  }
  if (strcmp(way, "signal") == 0) return signal(SIGUSR1, in_handler) == SIG_ERR || raise(SIGUSR1) != 0;
  return descend(depth) != 0;
}
