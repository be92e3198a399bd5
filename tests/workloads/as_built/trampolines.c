// SPDX-License-Identifier: GPL-2.0-or-later
// work() calls leaf() through generated code without a frame record, as Python does with -X perf. The code is
// announced in a perf map, or with BUFFERED has a jitdump that stays empty.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// sub $8, %rsp; call *%rdi; add $8, %rsp; ret
static const unsigned char kTrampoline[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x08, 0xc3};
enum { kArena = 1 << 16, kStride = 48, kUsed = 7 * kStride };

static void leaf(void) {
  for (volatile int turn = 0; turn < 200000; turn = turn + 1) {
  }
}

static char* generate(void) {
  char* arena = mmap(NULL, kArena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int at = 0; at + kStride <= kArena; at += kStride) memcpy(arena + at, kTrampoline, sizeof kTrampoline);
  char path[64];
#ifdef BUFFERED
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(path, O_RDWR | O_CREAT, 0644), 0) ==
      MAP_FAILED)
    return NULL;
#else
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%p %zx trampoline\n", (void*)(arena + kUsed), sizeof kTrampoline);
  fclose(map);
#endif
  mprotect(arena, kArena, PROT_READ | PROT_EXEC);
  return arena + kUsed;
}

void work(void) {
  static char* trampoline;
  if (trampoline == NULL) trampoline = generate();
  ((void (*)(void (*)(void)))trampoline)(leaf);
}
