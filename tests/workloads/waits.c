// SPDX-License-Identifier: GPL-2.0-or-later
// Waits in known ways, and measures that itself. For each function it prints a line of JSON with the
// nanoseconds that its thread lived, was off a CPU, and was ready by the kernel's schedstat.
//
//   waits FUNCTION...        runs those functions in turn; disk_writes makes a file in the current folder
//   waits hang THREADS       deadlocks so many threads and one reader of a pipe, and says "hung"
//   waits spin THREADS MS    has so many threads take so much CPU time each, on one CPU
//   waits ping-pong TURNS    passes a byte back and forth on one CPU
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define MS 1000000LL
#define MOST_THREADS 4096

struct clocks {
  long long wall, cpu, ready;
};

static void check(int worked, const char* what) {
  if (worked) return;
  perror(what);
  exit(1);
}

static long long read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static struct clocks read_clocks(void) {
  char text[100] = "";
  const int file = open("/proc/thread-self/schedstat", O_RDONLY);
  check(file >= 0 && read(file, text, sizeof text - 1) > 0, "schedstat");
  close(file);
  return (struct clocks){read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_THREAD_CPUTIME_ID),
                         strtoll(strchr(text, ' '), NULL, 10)};
}

static void tell(const char* name, struct clocks before) {
  const struct clocks now = read_clocks();
  const long long wall = now.wall - before.wall;
  printf("{\"name\": \"%s\", \"tid\": %d, \"wall\": %lld, \"off\": %lld, \"ready\": %lld}\n", name, gettid(),
         wall, wall - (now.cpu - before.cpu), now.ready - before.ready);
}

static NOINLINE void nap(long long nanoseconds) {
  const struct timespec time = {nanoseconds / (1000 * MS), nanoseconds % (1000 * MS)};
  nanosleep(&time, NULL);
}

static NOINLINE void burn(long long nanoseconds) {
  for (const long long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
       read_clock(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (volatile int turn = 0; turn < 20000; ++turn) continue;
  }
}

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_t thread;
  check(pthread_create(&thread, &small, body, argument) == 0, "pthread_create");
  return thread;
}

static void stay_on_this_cpu(void) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(sched_getcpu(), &only);
  check(sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
}

static NOINLINE void short_sleeps(void) {
  for (int turn = 0; turn < 1000; ++turn) nap(MS / 2);
}

static NOINLINE void long_sleep(void) {
  nap(700 * MS);
}

static NOINLINE void empty_poll(void) {
  poll(NULL, 0, 300);
}

static NOINLINE void compute(void) {
  burn(400 * MS);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_over;

static void* hold_mutex(void* unused) {
  while (!is_over) {
    pthread_mutex_lock(&mutex);
    nap(3 * MS);
    pthread_mutex_unlock(&mutex);
    nap(MS / 4);
  }
  return unused;
}

static NOINLINE void contend(void) {
  is_over = 0;
  const pthread_t holder = start(hold_mutex, NULL);
  for (const long long end = read_clock(CLOCK_MONOTONIC) + 600 * MS; read_clock(CLOCK_MONOTONIC) < end;) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    burn(MS / 2);
  }
  is_over = 1;
  pthread_join(holder, NULL);
}

static void* write_slowly(void* descriptor) {
  for (int turn = 0; turn < 40; ++turn) {
    nap(10 * MS);
    check(write(*(int*)descriptor, "x", 1) == 1, "write");
  }
  close(*(int*)descriptor);
  return NULL;
}

static NOINLINE void read_to_end(int from, int to) {
  const pthread_t writer = start(write_slowly, &to);
  for (char byte = 0; read(from, &byte, 1) == 1;) continue;
  pthread_join(writer, NULL);
}

static NOINLINE void pipe_reads(void) {
  int ends[2];
  check(pipe(ends) == 0, "pipe");
  read_to_end(ends[0], ends[1]);
}

static NOINLINE void socket_reads(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  check(bind(server, &address, size) == 0 && listen(server, 1) == 0 &&
            getsockname(server, &address, &size) == 0 && connect(client, &address, size) == 0,
        "loopback");
  read_to_end(client, accept(server, NULL, NULL));
}

// The writes are large, since the kernel's own figures take an idle CPU's waking up for time on it.
static NOINLINE void disk_writes(void) {
  static char block[4 << 20];
  const int file = open("waits.tmp", O_WRONLY | O_CREAT | O_EXCL, 0600);
  check(file >= 0 && unlink("waits.tmp") == 0, "waits.tmp");
  for (const long long end = read_clock(CLOCK_MONOTONIC) + 600 * MS; read_clock(CLOCK_MONOTONIC) < end;)
    check(pwrite(file, block, sizeof block, 0) > 0 && fsync(file) == 0, "waits.tmp");
}

static void* hog(void* unused) {
  while (!is_over) burn(MS);
  return unused;
}

// A batch thread does not preempt when it wakes, so each sleep is followed by time on the run queue.
static NOINLINE void late_wakeups(void) {
  stay_on_this_cpu();
  is_over = 0;
  const pthread_t hogs[] = {start(hog, NULL), start(hog, NULL)};
  check(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0, "sched_setscheduler");
  for (int turn = 0; turn < 150; ++turn) nap(3 * MS);
  is_over = 1;
  for (int index = 0; index < 2; ++index) pthread_join(hogs[index], NULL);
}

static NOINLINE void* deadlocked(void* unused) {
  pthread_mutex_lock(&mutex);
  return unused;
}

static NOINLINE void never_answered(void) {
  int ends[2];
  char byte = 0;
  check(pipe(ends) == 0, "pipe");
  puts("hung");
  fflush(stdout);
  check(read(ends[0], &byte, 1) == 1, "read");
}

static void hang(int threads) {
  pthread_mutex_lock(&mutex);
  for (int index = 0; index < threads; ++index) start(deadlocked, NULL);
  nap(50 * MS);
  never_answered();
}

static NOINLINE void* spinner(void* milliseconds) {
  const struct clocks before = read_clocks();
  burn(*(long*)milliseconds * MS);
  tell("spinner", before);
  return NULL;
}

static void spin(int count, long milliseconds) {
  static pthread_t threads[MOST_THREADS];
  stay_on_this_cpu();
  for (int index = 0; index < count; ++index) threads[index] = start(spinner, &milliseconds);
  for (int index = 0; index < count; ++index) pthread_join(threads[index], NULL);
}

static int there[2], back[2];

static NOINLINE void* pong(void* unused) {
  const struct clocks before = read_clocks();
  for (char byte = 0; read(there[0], &byte, 1) == 1;) check(write(back[1], &byte, 1) == 1, "write");
  tell("pong", before);
  return unused;
}

static NOINLINE void ping(long turns) {
  stay_on_this_cpu();
  check(pipe(there) == 0 && pipe(back) == 0, "pipe");
  const pthread_t other = start(pong, NULL);
  const struct clocks before = read_clocks();
  char byte = 0;
  for (long turn = 0; turn < turns; ++turn)
    check(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "pipe");
  tell("ping", before);
  close(there[1]);
  pthread_join(other, NULL);
}

#define FUNCTION(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*body)(void);
} kFunctions[] = {FUNCTION(short_sleeps), FUNCTION(long_sleep),  FUNCTION(empty_poll),
                  FUNCTION(compute),      FUNCTION(contend),     FUNCTION(pipe_reads),
                  FUNCTION(socket_reads), FUNCTION(disk_writes), FUNCTION(late_wakeups)};

static void run(const char* name) {
  for (size_t index = 0; index < sizeof kFunctions / sizeof *kFunctions; ++index) {
    if (strcmp(kFunctions[index].name, name) != 0) continue;
    const struct clocks before = read_clocks();
    kFunctions[index].body();
    tell(name, before);
    return;
  }
  fprintf(stderr, "there is no function %s\n", name);
  exit(2);
}

int main(int count, char** words) {
  const long number = count > 2 ? strtol(words[2], NULL, 10) : 0;
  const int threads = number < MOST_THREADS ? (int)number : MOST_THREADS;
  if (count == 3 && strcmp(words[1], "hang") == 0) {
    hang(threads);
  } else if (count == 4 && strcmp(words[1], "spin") == 0) {
    spin(threads, strtol(words[3], NULL, 10));
  } else if (count == 3 && strcmp(words[1], "ping-pong") == 0) {
    ping(number);
  } else {
    const struct clocks before = read_clocks();
    for (int index = 1; index < count; ++index) run(words[index]);
    tell("main", before);
  }
  return 0;
}
