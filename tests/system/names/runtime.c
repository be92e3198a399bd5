// SPDX-License-Identifier: GPL-2.0-or-later
// runtime HOW [NAME...]: a tiny JIT that runs each named function for 300 ms, all at one address.
// It announces them in a perf map (`map`), at its end (`late`), with a last line that is cut short
// (`half`), in a map that it deletes (`delete`), in a jitdump (`dump`), or not at all. With `fork` it
// announces them and lets a child run them. With `wait` it announces nothing, and waits for a byte
// of input before and after it runs them.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

// mov $200000, %ecx; 1: dec %ecx; jnz 1b; ret
static const unsigned char kLoop[] = {0xb9, 0x40, 0x0d, 0x03, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

static void announce(const char* path, const void* code, const char* name, const char* end) {
  FILE* map = fopen(path, "a");
  fprintf(map, "%lx %zx %s%s", (unsigned long)code, sizeof kLoop, name, end);
  fclose(map);
}

// Buffered until the end, so only its times can tell the functions apart.
static FILE* open_dump(void) {
  char path[64];
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  FILE* dump = fopen(path, "w+");
  const uint32_t header[10] = {0x4A695444, 1, sizeof header, 62, 0, getpid()};
  fwrite(header, sizeof header, 1, dump);
  return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED ? NULL : dump;
}

static void dump_load(FILE* dump, const void* code, const char* name) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t size = 56 + strlen(name) + 1 + sizeof kLoop;
  const uint64_t record[7] = {size << 32U,
                              now.tv_sec * 1000000000ULL + now.tv_nsec,
                              0,
                              (uintptr_t)code,
                              (uintptr_t)code,
                              sizeof kLoop,
                              0};
  fwrite(record, sizeof record, 1, dump);
  fwrite(name, strlen(name) + 1, 1, dump);
  fwrite(kLoop, sizeof kLoop, 1, dump);
}

int main(int argc, char** argv) {
  const char* how = argv[1];
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof kLoop);
  printf("%lx\n", (unsigned long)code);
  if (strcmp(how, "wait") == 0 && (fflush(stdout) != 0 || getchar() == EOF)) return 1;
  FILE* dump = strcmp(how, "dump") == 0 ? open_dump() : NULL;
  for (int i = 2; i < argc; ++i) {
    if (dump != NULL) dump_load(dump, code, argv[i]);
    if (strstr("map half delete fork", how) != NULL) announce(path, code, argv[i], "\n");
    if (strcmp(how, "half") == 0) announce(path, code, "cut_sh", "");
    if (strcmp(how, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
    REPEAT_FOR(300)((void (*)(void))code)();
  }
  if (strcmp(how, "late") == 0) announce(path, code, argv[2], "\n");
  if (strcmp(how, "delete") == 0) unlink(path);
  if (strcmp(how, "wait") == 0) {
    puts("done");
    fflush(stdout);
    getchar();
  }
  return 0;
}
