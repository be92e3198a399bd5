// SPDX-License-Identifier: GPL-2.0-or-later
// Runs code for 300 ms from an unusual place.
//   placed archive FILE OFFSET ADDRESS  the function at ADDRESS of a library that lies at OFFSET in FILE
//   placed huge                         its own, once it is in anonymous memory and input has ended
//   placed crowded COUNT                its own, once it has so many mappings and input has ended
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { kPage = 4096, kHugePage = 2 << 20 };

// It begins a huge page that main() is not in.
__attribute__((noinline, aligned(kHugePage), section(".moved"))) void a(int ms) {
  SPIN_FOR(ms) {}
}
__asm__(".pushsection .moved, 1, \"ax\"; .balign 2 << 20; .skip 4096; .popsection");

static void move_to_anonymous_memory(void* code) {
  void* copy = mmap(NULL, kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, code, kHugePage);
  if (mmap(code, kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != code)
    abort();
  memcpy(code, copy, kHugePage);
  mprotect(code, kHugePage, PROT_READ | PROT_EXEC);
}

static void crowd(long count) {
  char* room = mmap(NULL, count * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (long page = 0; page < count; page += 2) {
    if (mprotect(room + page * kPage, kPage, PROT_READ | PROT_EXEC) != 0) abort();
  }
}

int main(int argc, char** argv) {
  if (argc == 5) {
    char* library = mmap(NULL, 2L * kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[2], O_RDONLY),
                         strtol(argv[3], NULL, 10));
    REPEAT_FOR(300)((void (*)(void))(library + strtol(argv[4], NULL, 10)))();
    return 0;
  }
  if (argc == 2) move_to_anonymous_memory((void*)a);
  if (argc == 3) crowd(strtol(argv[2], NULL, 10));
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {
  }
  a(300);
  return 0;
}
