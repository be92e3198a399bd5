// SPDX-License-Identifier: GPL-2.0-or-later
// runtimes COUNT FUNCTIONS BUSY_MS PAUSE_MS [NAME_LENGTH]: starts COUNT processes that generate code.
//
// Each announces FUNCTIONS functions in its perf map, called "fINDEX_of_PID" and padded with dots to
// NAME_LENGTH. It runs them in turn for BUSY_MS of CPU time, and again after each PAUSE_MS unless that is -1.
// "ready" is printed when all have run once. When standard input ends, they remove their maps and end.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kFunctionSize = 16, kLongestName = 8192 };

#if defined(__aarch64__)
// mov w0, #0x10000; 1: subs w0, w0, #1; b.ne 1b; ret
static const unsigned kLoop[] = {0x52a00020, 0x71000400, 0x54ffffe1, 0xd65f03c0};
#else
// mov $0x10000, %ecx; 1: dec %ecx; jnz 1b; ret
static const unsigned char kLoop[] = {0xb9, 0x00, 0x00, 0x01, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
#endif

struct Plan {
  long functions, busy_ms, pause_ms, name_length;
};

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static char* generate(const struct Plan* plan, const char* path) {
  const size_t size = plan->functions * kFunctionSize;
  char* code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unlink(path);
  FILE* map = fopen(path, "wx");
  if (code == MAP_FAILED || map == NULL) exit(1);
  const int pid = getpid();
  for (long i = 0; i < plan->functions; ++i) {
    char name[kLongestName + 1];
    const int length = snprintf(name, sizeof name, "f%ld_of_%d", i, pid);
    if (length < plan->name_length) {
      memset(name + length, '.', plan->name_length - length);
      name[plan->name_length] = '\0';
    }
    fprintf(map, "%lx %x %s\n", (unsigned long)(code + i * kFunctionSize), kFunctionSize, name);
    if (plan->busy_ms > 0) memcpy(code + i * kFunctionSize, kLoop, sizeof kLoop);
  }
  fclose(map);
  __builtin___clear_cache(code, code + size);
  return code;
}

static void be_a_runtime(const struct Plan* plan, int ready) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  char* code = generate(plan, path);
  struct pollfd input = {.fd = 0, .events = POLLIN};
  long next = 0;
  do {
    for (const double end = cpu_ms() + (double)plan->busy_ms; cpu_ms() < end;) {
      next = (next + 7919) % plan->functions;  // A prime stride visits all parts of a large map.
      ((void (*)(void))(code + next * kFunctionSize))();
    }
    if (ready >= 0) close(ready);
    ready = -1;
  } while (poll(&input, 1, (int)plan->pause_ms) == 0);
  unlink(path);
  exit(0);
}

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  const struct Plan plan = {strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10),
                            argc > 5 ? strtol(argv[5], NULL, 10) : 0};
  int ready[2];
  if (plan.functions < 1 || plan.name_length > kLongestName || pipe(ready) != 0) return 2;
  int failed = 0;
  for (long left = strtol(argv[1], NULL, 10); left > 0 && !failed; --left) {
    const pid_t child = fork();
    if (child == 0) be_a_runtime(&plan, ready[1]);
    failed = child < 0;
  }
  close(ready[1]);
  char nothing;
  if (read(ready[0], &nothing, 1) == 0 && !failed) puts("ready");
  fflush(stdout);
  for (int status; wait(&status) > 0;) failed |= status != 0;
  return failed;
}
