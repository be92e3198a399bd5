// SPDX-License-Identifier: GPL-2.0-or-later
// device-server NAME [REQUEST]...: makes system calls on /dev/pmcsample for a test on the host.
// It serves the REQUESTs, goes into the background, and then takes one request at a time from the
// pipe NAME.in. The answer, in NAME.out, is the 64-bit result or negative errno, then any data.
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pmcsample/waits.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kMostCpus = 8, kPage = 4096, kArenaBytes = 1 << 20, kPathBytes = 256 };

// An ioctl's argument lies at a known address, so the host can fill in pointers.
static char* const arena = (char*)0x10000000;
static int device = -1;
static struct pmcs_ring_page* rings[kMostCpus];
static size_t ring_sizes[kMostCpus];
static unsigned char* table;
static size_t table_size;
static pthread_mutex_t drain_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE* drained;
static pthread_t helper;
static _Atomic bool helping;

struct Request {
  unsigned long long first;
  unsigned long long second;
  const char* hex;
  FILE* data;
};

static void drain_ring(struct pmcs_ring_page* ring) {
  const char* data = (char*)ring + ring->data_offset;
  const uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
  for (uint64_t tail = ring->tail; tail != head;) {
    const struct pmcs_record* record = (const void*)(data + tail % ring->data_bytes);
    if (record->size == 0 || tail % ring->data_bytes + record->size > ring->data_bytes) abort();
    fwrite(record, record->size, 1, drained);
    tail += record->size;
  }
  __atomic_store_n(&ring->tail, head, __ATOMIC_RELEASE);
}

static void drain(void) {
  pthread_mutex_lock(&drain_lock);
  for (int cpu = 0; cpu < kMostCpus; ++cpu)
    if (rings[cpu]) drain_ring(rings[cpu]);
  pthread_mutex_unlock(&drain_lock);
}

static void* keep_draining(void* unused) {
  struct pollfd waiter = {.fd = device, .events = POLLIN};
  while (helping)
    if (poll(&waiter, 1, 100) > 0) drain();
  return unused;
}

static void* keep_rotating(void* argument) {
  const struct Request* request = argument;
  for (unsigned turn = 1; helping; ++turn) {
    usleep((useconds_t)(request->second / 2 + (unsigned long)random() % request->second));
    struct pmcs_group group = {sizeof group, turn % request->first};
    if (ioctl(device, PMCS_IOC_SELECT_GROUP, &group) != 0) abort();
  }
  return NULL;
}

// Small numbers are the threads' IDs, and times that have passed.
static void* keep_scribbling(void* unused) {
  while (helping) {
    for (size_t i = 0; i < table_size / sizeof(uint32_t); ++i)
      if (random() % 2) ((uint32_t*)table)[i] = (uint32_t)mrand48() >> random() % 32;
    usleep(1000);
  }
  return unused;
}

static long begin_helping(void* (*job)(void*), void* argument) {
  helping = true;
  return pthread_create(&helper, NULL, job, argument);
}

static long do_collect(const struct Request* request) {
  (void)request;
  return begin_helping(keep_draining, NULL);
}

// rotate GROUPS MICROSECONDS
static long do_rotate(const struct Request* request) {
  static struct Request kept;
  kept = *request;
  return begin_helping(keep_rotating, &kept);
}

static long do_scribble(const struct Request* request) {
  (void)request;
  return begin_helping(keep_scribbling, NULL);
}

// Ends collect, rotate or scribble.
static long do_rest(const struct Request* request) {
  (void)request;
  if (!helping) return 0;
  helping = false;
  return pthread_join(helper, NULL);
}

// Gives the records drained so far, and those still in the mapped rings.
static long do_take(const struct Request* request) {
  do_rest(request);
  drain();
  rewind(drained);
  for (size_t got; (got = fread(arena, 1, kArenaBytes, drained)) > 0;) fwrite(arena, 1, got, request->data);
  rewind(drained);
  return ftruncate(fileno(drained), 0);
}

// open FLAGS
static long do_open(const struct Request* request) {
  const int opened = open(PMCS_DEVICE, O_RDWR | (int)request->first);
  if (opened >= 0) device = opened;
  return opened;
}

static long do_close(const struct Request* request) {
  do_rest(request);
  return close(device);
}

// ioctl REQUEST VALUE [HEX]: the bytes go to the arena, and come back afterwards.
static long do_ioctl(const struct Request* request) {
  const size_t size = strlen(request->hex) / 2;
  for (size_t i = 0; i < size; ++i)
    arena[i] = (char)strtol((char[]){request->hex[2 * i], request->hex[2 * i + 1], 0}, NULL, 16);
  const long result = ioctl(device, request->first, request->second);
  const int error = errno;
  fwrite(arena, 1, size, request->data);
  errno = error;
  return result;
}

// map CPU BYTES
static long do_map(const struct Request* request) {
  void* ring = mmap(NULL, kPage + request->second, PROT_READ | PROT_WRITE, MAP_SHARED, device,
                    (off_t)PMCS_RING_OFFSET(request->first));
  if (ring == MAP_FAILED) return -1;
  rings[request->first] = ring;
  ring_sizes[request->first] = kPage + request->second;
  return (long)fwrite(ring, sizeof(struct pmcs_ring_page), 1, request->data);
}

// map-table BYTES [PRIVATE]: maps the waiters.
static long do_map_table(const struct Request* request) {
  void* mapped = mmap(NULL, request->first, PROT_READ | PROT_WRITE,
                      request->second ? MAP_PRIVATE : MAP_SHARED, device, PMCS_WAITERS_OFFSET);
  if (mapped == MAP_FAILED) return -1;
  table = mapped;
  table_size = request->first;
  return 0;
}

static long do_table(const struct Request* request) {
  return (long)fwrite(table, 1, table_size, request->data);
}

// poke-table OFFSET BYTE
static long do_poke_table(const struct Request* request) {
  table[request->first] = (unsigned char)request->second;
  return 0;
}

static long do_unmap(const struct Request* request) {
  do_rest(request);
  if (table) munmap(table, table_size);
  table = NULL;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (rings[cpu]) munmap(rings[cpu], ring_sizes[cpu]);
    rings[cpu] = NULL;
  }
  return 0;
}

// poke OFFSET VALUE: writes 64 bits into every mapped ring.
static long do_poke(const struct Request* request) {
  for (int cpu = 0; cpu < kMostCpus; ++cpu)
    if (rings[cpu]) memcpy((char*)rings[cpu] + request->first, &request->second, sizeof(uint64_t));
  return 0;
}

// forgo CAPABILITY
static long do_forgo(const struct Request* request) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
  if (syscall(SYS_capget, &header, sets) != 0) return -1;
  sets[CAP_TO_INDEX(request->first)].effective &= ~CAP_TO_MASK(request->first);
  return syscall(SYS_capset, &header, sets);
}

// read BYTES
static long do_read(const struct Request* request) {
  const long got = read(device, arena, request->first);
  if (got > 0) fwrite(arena, 1, (size_t)got, request->data);
  return got;
}

// poll MILLISECONDS
static long do_poll(const struct Request* request) {
  struct pollfd waiter = {.fd = device, .events = POLLIN};
  return poll(&waiter, 1, (int)request->first) < 0 ? -1 : waiter.revents;
}

static const struct {
  const char* name;
  long (*serve)(const struct Request*);
} verbs[] = {
    {"open", do_open},
    {"close", do_close},
    {"ioctl", do_ioctl},
    {"map", do_map},
    {"unmap", do_unmap},
    {"poke", do_poke},
    {"read", do_read},
    {"poll", do_poll},
    {"take", do_take},
    {"collect", do_collect},
    {"rotate", do_rotate},
    {"rest", do_rest},
    {"map-table", do_map_table},
    {"table", do_table},
    {"poke-table", do_poke_table},
    {"scribble", do_scribble},
    {"forgo", do_forgo},
};

static const char* next_word(char** line) {
  const char* word = strsep(line, " \n");
  return word ? word : "";
}

static int64_t serve(char* line, FILE* data) {
  const char* verb = next_word(&line);
  struct Request request = {.data = data};
  request.first = strtoull(next_word(&line), NULL, 0);
  request.second = strtoull(next_word(&line), NULL, 0);
  request.hex = next_word(&line);
  for (size_t i = 0; i < sizeof verbs / sizeof verbs[0]; ++i) {
    if (strcmp(verb, verbs[i].name) != 0) continue;
    const long result = verbs[i].serve(&request);
    return result < 0 ? -errno : result;
  }
  abort();
}

static void serve_pipe(const char* in, const char* out) {
  char *line = NULL, *data = NULL;
  size_t line_size = 0, data_size = 0;
  FILE* requests = fopen(in, "r");
  if (!requests || getline(&line, &line_size, requests) < 0) abort();
  fclose(requests);

  FILE* stream = open_memstream(&data, &data_size);
  const int64_t result = serve(line, stream);
  fclose(stream);

  FILE* answer = fopen(out, "w");
  if (!answer) abort();
  fwrite(&result, sizeof result, 1, answer);
  fwrite(data, 1, data_size, answer);
  fclose(answer);
  free(line);
  free(data);
}

int main(int argc, char** argv) {
  char in[kPathBytes], out[kPathBytes];
  if (argc < 2) return 2;
  snprintf(in, sizeof in, "%s.in", argv[1]);
  snprintf(out, sizeof out, "%s.out", argv[1]);
  mkfifo(in, 0600);
  mkfifo(out, 0600);
  drained = tmpfile();
  FILE* discarded = fopen("/dev/null", "w");
  if (!drained || !discarded ||
      mmap(arena, kArenaBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
          arena)
    return 1;
  for (int i = 2; i < argc; ++i)
    if (serve(argv[i], discarded) < 0) return 1;

  const pid_t server = fork();
  if (server != 0) return printf("%d\n", server) < 0 || server < 0;
  dup2(fileno(discarded), STDOUT_FILENO);
  dup2(fileno(discarded), STDERR_FILENO);
  for (;;) serve_pipe(in, out);
}
