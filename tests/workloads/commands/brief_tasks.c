// SPDX-License-Identifier: GPL-2.0-or-later
// brief_tasks processes|threads|between|faults N
// Does N pieces of work of 0.2 ms in `brief`: each in a process or thread of its own, or between two forks.
// Then it does as much in `steady`. With `faults` it also touches N pages. It prints its CPU time
// in ns, and on standard error the part that `brief` took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void piece(void) {
  unsigned long x = 3;
  for (long i = 200000; i > 0; --i) {
    x *= x;
    __asm__ volatile("" : "+r"(x));
  }
}

__attribute__((noipa)) static void brief(void) {
  piece();
}

static long thread_nanos(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

struct times {
  long worked;
  long paused;
  long fastest;
};

// A hypervisor's pause passes for CPU time, but brings no samples. It shows as a piece that is far too long.
static void time_piece(void (*work)(void), struct times* times) {
  thread_nanos();  // A new process first has to fault this code in.
  const long before = thread_nanos();
  work();
  const long taken = thread_nanos() - before;
  if (times->fastest == 0 || taken < times->fastest) times->fastest = taken;
  const long paused = taken > 20 * times->fastest ? taken - times->fastest : 0;
  times->worked += taken - paused;
  times->paused += paused;
}

static void* timed_brief(void* times) {
  time_piece(brief, times);
  return NULL;
}

__attribute__((noipa)) static void steady(void) {
  piece();
}

static long nanos(int who) {
  struct rusage used;
  getrusage(who, &used);
  return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000L +
         (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000L;
}

int main(int count, char** words) {
  if (count != 3) return 2;
  const long pieces = strtol(words[2], NULL, 10);
  struct times* in_brief =
      mmap(NULL, sizeof *in_brief, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; i < pieces; ++i) {
    if (strcmp(words[1], "threads") == 0) {
      pthread_t thread;
      if (pthread_create(&thread, NULL, timed_brief, in_brief) != 0) return 1;
      pthread_join(thread, NULL);
    } else if (strcmp(words[1], "faults") == 0) {
      timed_brief(in_brief);
      *(volatile char*)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    } else {
      const int in_child = strcmp(words[1], "processes") == 0;
      if (!in_child) timed_brief(in_brief);
      if (fork() == 0) {
        if (in_child) timed_brief(in_brief);
        _exit(0);
      }
      wait(NULL);
    }
  }
  struct times in_steady = {0};
  for (long i = 0; i < pieces; ++i) time_piece(steady, &in_steady);
  fprintf(stderr, "in brief: %ld\n", in_brief->worked);
  printf("%ld\n", nanos(RUSAGE_SELF) + nanos(RUSAGE_CHILDREN) - in_brief->paused - in_steady.paused);
  return 0;
}
