// SPDX-License-Identifier: GPL-2.0-or-later
// device-wait KIND FIRST [SECOND]: workloads that wait. Each thread that does the work then prints a line
// of JSON with what it measured itself, and what the scheduler's statistics say.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kMostThreads = 2000, kStackBytes = 1 << 17 };

static long first, second;

static long clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

// Nanoseconds on a run queue.
static long queued_ns(void) {
  char line[100];
  FILE* file = fopen("/proc/thread-self/schedstat", "r");
  if (!file) return -1;
  if (!fgets(line, sizeof line, file)) abort();
  fclose(file);
  return strtol(strchr(line, ' '), NULL, 10);
}

static void* measure(void* work) {
  const long queued = queued_ns(), began = clock_ns(CLOCK_MONOTONIC), ran = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  ((void (*)(void))work)();
  const long running = clock_ns(CLOCK_THREAD_CPUTIME_ID) - ran, ended = clock_ns(CLOCK_MONOTONIC);
  printf("{\"pid\": %d, \"tid\": %d, \"began\": %ld, \"ended\": %ld, \"running\": %ld, \"queued\": %ld}\n",
         getpid(), gettid(), began, ended, running, queued < 0 ? -1 : queued_ns() - queued);
  return NULL;
}

static void in_threads(long count, void* (*job)(void*), void* argument) {
  static pthread_t threads[kMostThreads];
  pthread_attr_t small;
  if (count > kMostThreads) abort();
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, kStackBytes);
  for (long i = 0; i < count; ++i)
    if (pthread_create(&threads[i], &small, job, argument) != 0) abort();
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void spin(long microseconds) {
  const long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 1000 * microseconds;
  while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
    for (volatile int i = 0; i < 2000; ++i) continue;
}

static struct timespec nap_length;

__attribute__((noipa)) void nap(void) {
  if (syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap_length, NULL) != 0) abort();
}

// naps COUNT MICROSECONDS
__attribute__((noipa)) void naps(void) {
  nap_length = (struct timespec){second / 1000000, second % 1000000 * 1000};
  for (long i = 0; i < first; ++i) nap();
}

// dorm THREADS COUNT: each thread takes so many naps of half a millisecond.
static void dorm(void) {
  for (long i = 0; i < second; ++i) usleep(500);
}

// crowd THREADS MICROSECONDS: each thread computes for so long.
static void crowd(void) {
  spin(second);
}

// lock THREADS ROUNDS
static void lock(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  for (long i = 0; i < second; ++i) {
    pthread_mutex_lock(&mutex);
    spin(300);
    pthread_mutex_unlock(&mutex);
    spin(100);
  }
}

static int there[2], back[2];

static void* answer(void* unused) {
  for (char ball; read(there[0], &ball, 1) == 1;)
    if (write(back[1], &ball, 1) != 1) abort();
  return unused;
}

// pipe ROUNDS: on one CPU, a round is two switches.
static void ping_pong(void) {
  pthread_t partner;
  if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&partner, NULL, answer, NULL) != 0) abort();
  char ball = 0;
  for (long i = 0; i < first; ++i)
    if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1) abort();
  close(there[1]);
  pthread_join(partner, NULL);
}

static pthread_barrier_t everyone;

static void* meet(void* unused) {
  pthread_barrier_wait(&everyone);
  return unused;
}

// throng THREADS: they all exist at once.
static void throng(void) {
  pthread_barrier_init(&everyone, NULL, (unsigned)first);
  in_threads(first, meet, NULL);
}

// park: prints its thread pointer, and waits for ever with 0x100 + n in the register of DWARF number n.
// That leaves out the stack pointer, and those that a system call needs.
__attribute__((noipa)) void park(void) {
  printf("%lu\n", (unsigned long)__builtin_thread_pointer());
  fclose(stdout);
#ifdef __x86_64__
  __asm__ volatile(
      "mov $0x101, %%edx; mov $0x103, %%ebx; mov $0x104, %%esi; mov $0x105, %%edi; mov $0x106, %%ebp;"
      ".irp n,8,9,10,12,13,14,15; mov $0x100 + \\n, %%r\\n; .endr; 1: mov %0, %%eax; syscall; jmp 1b"
      :
      : "i"(SYS_pause));
#else
  __asm__ volatile(
      ".irp n,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30;"
      "mov x\\n, 0x100 + \\n; .endr; 1: .irp n,0,1,2,3; mov x\\n, 0; .endr; mov x8, %0; svc 0; b 1b"
      :
      : "i"(SYS_ppoll));
#endif
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*work)(void);
    int has_threads;
  } kinds[] = {{"naps", naps, 0},     {"crowd", crowd, 1}, {"lock", lock, 1}, {"pipe", ping_pong, 0},
               {"throng", throng, 0}, {"park", park, 0},   {"dorm", dorm, 1}};
  first = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  second = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
  for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof kinds[0]; ++i) {
    if (strcmp(argv[1], kinds[i].name) != 0) continue;
    if (kinds[i].has_threads) {
      in_threads(first, measure, kinds[i].work);
    } else {
      measure(kinds[i].work);
    }
    return 0;
  }
  return 2;
}
