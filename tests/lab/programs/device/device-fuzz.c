// SPDX-License-Identifier: GPL-2.0-or-later
// device-fuzz SEED CALLS: several threads make that many random calls each on /dev/pmcsample,
// mostly plausible ones with a few bytes spoilt. Prints how often each kind worked and failed.
#include <fcntl.h>
#include <pmcsample/runtimes.h>
#include <pmcsample/unwind_table.h>
#include <pmcsample/waits.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

// A runtime's frames need more than the smallest ring.
enum { kRingBytes = 4 * PMCS_MIN_RING_BYTES };
enum { kThreads = 4, kPage = 4096, kEvents = 6, kMapBytes = kPage + kRingBytes };

// Threads close and reopen this under each other's feet. It is never another kind of file.
static _Atomic int device = -1;
static long calls;
static _Thread_local unsigned short seed[3];

static unsigned below(unsigned limit) {
  return (unsigned)nrand48(seed) % limit;
}

static uint64_t any_number(void) {
  const uint64_t bits = (uint64_t)nrand48(seed) << 33 ^ (uint64_t)nrand48(seed) << 8 ^ below(256);
  return below(8) ? bits >> below(64) : -(uint64_t)below(3);
}

static void maybe_spoil(void* bytes, size_t size) {
  while (below(5) == 0) ((uint8_t*)bytes)[below(size)] = (uint8_t)any_number();
}

static void invent_event(struct pmcs_event* event) {
  static const uint64_t configs[] = {0x3c, 0x76, 0xc0, 0xc2, 0xc4, 0x81d0, 0x0129, 0xff03};
  *event = (struct pmcs_event){.flags = 1 + below(3), .groups = 1 + below(7)};
  if (below(8) == 0) {
    event->flags |= PMCS_EVENT_COUNT_ONLY;
  } else if (below(2)) {
    event->frequency = 1 + below(3000);
  } else {
    event->period = 1 + below(below(12) ? 1000000 : 100);
  }
  event->encodings[0] = (struct pmcs_encoding){
      .flags = PMCS_ENCODING_VALID | (below(16) ? 0 : PMCS_ENCODING_PAIRED),
      .perf_type = 4,
      .config = configs[below(sizeof configs / sizeof configs[0])],
      .general_mask = below(4) ? ~0U : below(64),
      .fixed_mask = below(4) ? 0 : below(16),
  };
  if (below(32) == 0) event->flags |= PMCS_EVENT_BRANCHES;
  if (below(24) == 0) {
    // The kernel numbers its other PMUs from 6 up, and the IBS units are among them.
    event->flags |= PMCS_EVENT_PRECISE;
    event->encodings[0] =
        (struct pmcs_encoding){.flags = PMCS_ENCODING_VALID | PMCS_ENCODING_IBS, .perf_type = 6 + below(6)};
  }
}

static long try_configure(void) {
  struct pmcs_event events[PMCS_MAX_EVENTS] = {0};
  const uint32_t tgids[] = {(uint32_t)getpid(), below(100)};
  const uint8_t cpus = (uint8_t)(1 + below(3));
  struct pmcs_config config = {
      .size = sizeof config,
      .flags = below(2),
      .backend = below(3),
      .ring_bytes = kRingBytes,
      .wakeup_bytes = below(2000),
      .event_size = sizeof events[0],
      .events = (uintptr_t)events,
      .tgid_count = below(3),
      .tgids = (uintptr_t)tgids,
      .cgroup_id = below(3),
      .cpu_mask = (uintptr_t)&cpus,
      .cpu_mask_bytes = below(2),
  };
  config.event_count = config.backend == PMCS_BACKEND_TIMER ? 1 : 1 + below(kEvents);
  for (int i = 0; i < kEvents; ++i) invent_event(&events[i]);
  maybe_spoil(events, config.event_count * sizeof events[0]);
  maybe_spoil(&config, sizeof config);
  return ioctl(device, PMCS_IOC_CONFIGURE, &config);
}

// The pointer and sizes here say where the kernel writes, so they are bad only in harmless ways.
static long try_stats(void) {
  struct pmcs_event_stats events[PMCS_MAX_EVENTS];
  struct pmcs_stats stats = {
      .size = below(4) ? sizeof stats : below(sizeof stats),
      .cpu = below(2)   ? PMCS_ALL_CPUS
             : below(2) ? below(2)
                        : (uint32_t)any_number(),
      .events = below(8) ? (uintptr_t)events : below(kPage),
      .event_size = below(4) ? sizeof events[0] : below(sizeof events[0]),
      .event_count = (uint32_t)any_number(),
  };
  return ioctl(device, PMCS_IOC_STATS, &stats);
}

static long try_select(void) {
  struct pmcs_group group = {sizeof group, below(4)};
  maybe_spoil(&group, sizeof group);
  return ioctl(device, PMCS_IOC_SELECT_GROUP, &group);
}

static long try_start(void) {
  return ioctl(device, PMCS_IOC_START, below(16) == 0);
}

static long try_stop(void) {
  return ioctl(device, PMCS_IOC_STOP, below(16) == 0);
}

static long try_any_ioctl(void) {
  uint32_t words[2 * kPage] = {below(2) ? below(400) : (uint32_t)any_number()};
  const uintptr_t arguments[] = {(uintptr_t)words, (uintptr_t)words, 0, 1, -(uintptr_t)kPage};
  const unsigned long families[] = {PMCS_IOC_VERSION, PMCS_IOC_SET_STACKS, PMCS_IOC_SET_WAITS};
  return ioctl(device, families[below(3)] + below(9), arguments[below(5)]);
}

static long try_set_stacks(void) {
  struct pmcs_stack_config config = {
      .size = sizeof config,
      .flags = below(4) == 0,
      .mode = below(4) ? PMCS_STACKS_UNWIND : PMCS_STACKS_FP,
      .depth = below(300),
      .slice_bytes = 8 * below(3000),
      .upload_bytes = below(4) ? 0 : below(1000),
  };
  if (below(8) < (config.mode == PMCS_STACKS_UNWIND ? 7U : 1U)) config.flags |= PMCS_STACKS_WITH_RUNTIMES;
  maybe_spoil(&config, sizeof config);
  return ioctl(device, PMCS_IOC_SET_STACKS, &config);
}

static struct pmcs_saved invent_saved(void) {
  return (struct pmcs_saved){below(2) ? PMCS_SAVED_AT_FRAME : below(5), below(16),
                             (int16_t)(8 * below(5) - 16)};
}

// One rule for all of a file's first 16 pages, so that walks do get to follow it.
static long try_add_table(void) {
  struct {
    struct pmcs_unwind_header header;
    uint32_t pages[17], row;
    struct pmcs_unwind_rule rule;
  } table = {
      .header = {PMCS_UNWIND_MAGIC, PMCS_UNWIND_VERSION, PMCS_UNWIND_MACHINE, 0, 16, 1, 1},
      .rule = {below(6), below(2) ? PMCS_REGISTER_SP : below(16), (int16_t)any_number(),
               (int32_t)(8 * below(9)), invent_saved(), invent_saved(), invent_saved()},
  };
  for (int i = 1; i < 17; ++i) table.pages[i] = 1;
  struct pmcs_table_upload upload = {sizeof upload, 1 + below(2), (uintptr_t)&table, sizeof table};
  maybe_spoil(&table, sizeof table);
  maybe_spoil(&upload, sizeof upload);
  return ioctl(device, PMCS_IOC_ADD_TABLE, &upload);
}

// Learnt from a sample of this process, without which its ranges would never be used.
static _Atomic uint64_t start_time, exec_id;

static void learn_key(const struct pmcs_sample* sample, long bytes) {
  const struct pmcs_user_frames* frames = (const void*)(sample + 1);
  if (bytes < (long)(sizeof *sample + sizeof *frames) || sample->pid != (uint32_t)getpid() ||
      frames->header.type != PMCS_SECTION_USER_FRAMES)
    return;
  start_time = frames->key.start_time;
  exec_id = frames->key.exec_id;
}

static long try_set_ranges(void) {
  const uint64_t ours = (uintptr_t)below - kPage, libc = (uintptr_t)nrand48 - kPage;
  struct pmcs_range ranges[] = {
      {0, ours, 0, below(2), 0}, {ours, libc, 0, below(3), 0}, {libc, ~0ULL, 0, below(2), 0}};
  struct pmcs_ranges_upload upload = {sizeof upload, (uint32_t)getpid(), {start_time, exec_id},
                                      1 + below(9),  below(4),           (uintptr_t)ranges};
  maybe_spoil(ranges, sizeof ranges);
  maybe_spoil(&upload, sizeof upload);
  return ioctl(device, PMCS_IOC_SET_RANGES, &upload);
}

// It is read once, since the threads close descriptors under one another.
static uint64_t start_stack;

// Field 28 of its status, in which its own name has no blank.
static uint64_t start_of_stack(void) {
  char status[1024] = "";
  FILE* file = fopen("/proc/self/stat", "r");
  if (file == NULL) return 0;
  const char* field = fgets(status, sizeof status, file);
  fclose(file);
  for (int i = 1; i < 28 && field != NULL; ++i) field = strchr(field + 1, ' ');
  return field != NULL ? strtoull(field, NULL, 10) : 0;
}

// Its walks lead through memory that points to itself, so that they go on for as long as they may.
static long try_set_runtime(void) {
  static _Atomic uint64_t circle[128];
  static const uint8_t segments[1 << 16];
  for (int i = 0; i < 128; ++i) circle[i] = (uintptr_t)circle;
  struct pmcs_runtime_upload upload = {
      .size = sizeof upload, .start_stack = start_stack, .runtime.kind = below(8) ? 1 + below(2) : 0};
  unsigned char* bytes = (unsigned char*)upload.runtime.room;
  for (size_t i = 0; i < sizeof upload.runtime.room; ++i) bytes[i] = below(2) ? 0 : below(256);
  if (upload.runtime.kind == PMCS_RUNTIME_CPYTHON) {
    static _Thread_local uint64_t state;
    state = upload.runtime.cpython.code_type = (uintptr_t)circle;
    upload.runtime.cpython.slots[0] =
        (struct pmcs_thread_slot){0, (int32_t)((uintptr_t)&state - pthread_self())};
  } else if (below(2)) {
    upload.runtime.hotspot.heaps[0] =
        (struct pmcs_hotspot_heap){(uintptr_t)below - kPage, ~0ULL, (uintptr_t)segments};
  }
  maybe_spoil(&upload, sizeof upload);
  return ioctl(device, PMCS_IOC_SET_RUNTIME, &upload);
}

static long try_drop(void) {
  const int is_table = (int)below(2);
  struct pmcs_drop drop = {sizeof drop, is_table ? below(3) : (uint32_t)getpid()};
  maybe_spoil(&drop, sizeof drop);
  return ioctl(device, is_table ? PMCS_IOC_DROP_TABLE : PMCS_IOC_DROP_RANGES, &drop);
}

static long try_read(void) {
  uint64_t buffer[kPage];
  const long got = read(device, below(16) ? buffer : NULL, below(below(2) ? kPage : sizeof buffer));
  learn_key((const void*)buffer, got);
  return got;
}

static long try_poll(void) {
  struct pollfd waiter = {.fd = device, .events = POLLIN};
  return poll(&waiter, 1, (int)below(3)) > 0 && waiter.revents == POLLIN ? 0 : -1;
}

static long try_scribble(void) {
  const size_t size = below(8) ? kMapBytes : (size_t)kPage * below(40);
  const uint64_t offset = PMCS_RING_OFFSET(below(3)) + (below(8) ? 0 : any_number() * kPage);
  uint64_t* words =
      mmap(NULL, size, PROT_READ | PROT_WRITE, below(16) ? MAP_SHARED : MAP_PRIVATE, device, (off_t)offset);
  if (words == MAP_FAILED) return -1;
  struct pmcs_ring_page* page = (struct pmcs_ring_page*)words;
  for (int i = 0; i < 20; ++i) words[below(below(2) ? 40 : size / sizeof *words)] = any_number();
  page->tail = below(2) ? any_number() : page->head - below(200);
  if (below(2)) try_read();
  return munmap(words, size);
}

static long try_set_waits(void) {
  struct pmcs_wait_config config = {
      .size = sizeof config,
      .flags = below(3) ? PMCS_WAITS_ON : 0,
      .slots = PMCS_MIN_WAITERS << (below(16) == 0),
      .period = below(8) ? PMCS_MIN_WAIT_PERIOD + below(2000000) : any_number(),
  };
  maybe_spoil(&config, sizeof config);
  return ioctl(device, PMCS_IOC_SET_WAITS, &config);
}

static long try_wait_stats(void) {
  struct pmcs_wait_stats stats = {.size = below(4) ? sizeof stats : below(sizeof stats),
                                  .reserved = !below(8)};
  return ioctl(device, PMCS_IOC_WAIT_STATS, &stats);
}

// The threads near this one's ID come and go, and the first hundred are mostly the kernel's.
static long try_read_thread(void) {
  struct pmcs_thread thread = {.size = below(4) ? sizeof thread : below(sizeof thread),
                               .tid = below(2) ? (uint32_t)getpid() + below(20) : below(100)};
  maybe_spoil(&thread.tid, sizeof thread.tid);
  return ioctl(device, PMCS_IOC_READ_THREAD, &thread);
}

static long try_scribble_waiters(void) {
  const size_t size = below(8) ? PMCS_MIN_WAITERS * sizeof(struct pmcs_waiter) : (size_t)kPage * below(40);
  struct pmcs_waiter* table = mmap(NULL, size, PROT_READ | PROT_WRITE, below(16) ? MAP_SHARED : MAP_PRIVATE,
                                   device, PMCS_WAITERS_OFFSET);
  if (table == MAP_FAILED) return -1;
  for (size_t i = 0; i < size / sizeof *table; ++i) {
    if (table[i].tid == 0 && below(8)) continue;
    ((uint64_t*)&table[i])[below(sizeof *table / sizeof(uint64_t))] = any_number();
  }
  return munmap(table, size);
}

static long try_reopen(void) {
  if (below(3) == 0) close(device);
  const int opened = open(PMCS_DEVICE, O_RDWR | O_NONBLOCK);
  if (opened >= 0) device = opened;
  return opened;
}

static struct Kind {
  const char* name;
  long (*call)(void);
  _Atomic long worked, failed;
} kinds[] = {
    {.name = "configure", .call = try_configure},
    {.name = "stats", .call = try_stats},
    {.name = "select", .call = try_select},
    {.name = "start", .call = try_start},
    {.name = "stop", .call = try_stop},
    {.name = "ioctl", .call = try_any_ioctl},
    {.name = "read", .call = try_read},
    {.name = "poll", .call = try_poll},
    {.name = "scribble", .call = try_scribble},
    {.name = "reopen", .call = try_reopen},
    {.name = "stacks", .call = try_set_stacks},
    {.name = "table", .call = try_add_table},
    {.name = "ranges", .call = try_set_ranges},
    {.name = "drop", .call = try_drop},
    {.name = "runtime", .call = try_set_runtime},
    {.name = "waits", .call = try_set_waits},
    {.name = "wait-stats", .call = try_wait_stats},
    {.name = "thread", .call = try_read_thread},
    {.name = "waiters", .call = try_scribble_waiters},
};

enum { kKinds = sizeof kinds / sizeof kinds[0] };

static int each_kind_has_worked(void) {
  for (int i = 0; i < kKinds; ++i)
    if (kinds[i].worked == 0) return 0;
  return 1;
}

// Some calls work only after several others have, so a thread goes on until they do.
static void* make_calls(void* number) {
  seed[1] = *(unsigned short*)number;
  for (long i = 0; i < calls || (i < 400 * calls && !each_kind_has_worked()); ++i) {
    struct Kind* kind = &kinds[below(kKinds)];
    ++*(kind->call() < 0 ? &kind->failed : &kind->worked);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  calls = strtol(argv[2], NULL, 10);
  start_stack = start_of_stack();
  pthread_t threads[kThreads];
  unsigned short seeds[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    seeds[i] = (unsigned short)(strtol(argv[1], NULL, 10) * kThreads + i);
    pthread_create(&threads[i], NULL, make_calls, &seeds[i]);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < kKinds; ++i)
    printf("%s\"%s\": [%ld, %ld]", i ? ", " : "{", kinds[i].name, kinds[i].worked, kinds[i].failed);
  return puts("}") < 0;
}
