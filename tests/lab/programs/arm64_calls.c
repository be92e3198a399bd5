// SPDX-License-Identifier: GPL-2.0-or-later
// arm64_calls SHAPE TURNS: each function has one caller, so every stack is known. They are short, so that
// samples fall on every instruction of their prologues and epilogues.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone, used))

static volatile long turns;
static volatile sig_atomic_t handled;

FRAME static void leaf(void) {
  __asm__ volatile("nop");
}

// A leaf with a frame, but no record in it.
FRAME static void roomy_leaf(void) {
  volatile char room[64];
  room[0] = 1;
  room[1] = room[0];
}

FRAME static void inner(void) {
  leaf();
  roomy_leaf();
}

// Its frame is too large for one instruction to make, and it calls through the PLT into the vdso.
FRAME static void outer(void) {
  struct timespec times[64];
  inner();
  if (turns % 4 == 0) clock_gettime(CLOCK_MONOTONIC, times);
}

FRAME static void calls(void) {
  while (--turns > 0) outer();
}

FRAME static void handler(int number) {
  calls();
  handled = number;
}

FRAME static void waiting_leaf(void) {
  while (!handled) continue;
}

FRAME static void signalled(void) {
  signal(SIGVTALRM, handler);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {.tv_usec = 1000}}, NULL);
  waiting_leaf();
}

// This keeps its record at the bottom of its frame, as gcc does, and calls its argument:
// stp x29, x30, [sp, #-96]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #96; ret
static const unsigned kCalling[8] = {0xa9ba7bfd, 0x910003fd, 0xd63f0000, 0xa8c67bfd, 0xd65f03c0};
// This keeps half of it below its frame, as Go does, and counts its argument down:
// str x30, [sp, #-32]!; stur x29, [sp, #-8]; sub x29, sp, #8; 1: sub x0, x0, #1; cbnz x0, 1b;
// ldp x29, x30, [sp, #-8]; add sp, sp, #32; ret
static const unsigned kLikeGo[8] = {0xf81e0ffe, 0xf81f83fd, 0xd10023fd, 0xd1000400,
                                    0xb5ffffe0, 0xa97ffbfd, 0x910083ff, 0xd65f03c0};

FRAME static void generating(const unsigned* words, long argument) {
  // Not in a gap that the loader has unmapped: until the daemon hears of the change, it would cut stacks
  // there.
  char* code = mmap((void*)0x10000000, sizeof kCalling, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, words, sizeof kCalling);
  __builtin___clear_cache(code, code + sizeof kCalling);
  ((void (*)(long))code)(argument);
  turns = 0;
}

FRAME static void reading(void) {
  static char zeros[4096];
  const int file = open("/dev/zero", O_RDONLY);
  while (--turns > 0 && read(file, zeros, sizeof zeros) > 0) continue;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  turns = strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "calls") == 0) calls();
  if (strcmp(argv[1], "signal") == 0) signalled();
  if (strcmp(argv[1], "jit") == 0) generating(kCalling, (long)calls);
  if (strcmp(argv[1], "go") == 0) generating(kLikeGo, turns);
  if (strcmp(argv[1], "kernel") == 0) reading();
  return turns != 0;
}
