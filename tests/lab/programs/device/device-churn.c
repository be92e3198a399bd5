// SPDX-License-Identifier: GPL-2.0-or-later
// device-churn BACKEND STACKS: replaces and drops its own table and ranges as fast as it can, while a
// second thread is sampled, until that many stacks were walked. Each generation has a table of its own,
// which gives a stack of a depth of its own. So a walk that mixes two, or reads freed memory, shows.
#include <fcntl.h>
#include <pmcsample/stacks.h>
#include <pmcsample/unwind_table.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { kWords = 240, kStrides = 4, kRules = 1000, kMadeUpCode = 0x10000 };

static int device;
static _Atomic pid_t spinner;
static struct pmcs_process_key key;
static long whole, wrong, generations;

static void must(long result, const char* what) {
  if (result >= 0) return;
  perror(what);
  exit(1);
}

// Spins on a stack of kWords return addresses, of which the last is into the outermost function.
static void* spin(void* unused) {
  static uint64_t stack[kWords];
  for (int i = 0; i < kWords; ++i) stack[i] = kMadeUpCode + 1 + (i == kWords - 1);
  spinner = gettid();
  __asm__ volatile("mov %0, %%rsp; .globl spinning; spinning: jmp spinning" : : "r"(stack) : "memory");
  return unused;
}

extern const char spinning[];

static int stride_of(uint32_t generation) {
  return 1 + (int)(generation % kStrides);
}

static void upload(uint32_t generation) {
  const struct {
    struct pmcs_unwind_header header;
    uint32_t pages[2], rows[2];
    struct pmcs_unwind_rule rules[kRules];  // Mostly padding, so that memory is soon freed.
  } table = {
      {PMCS_UNWIND_MAGIC, PMCS_UNWIND_VERSION, PMCS_UNWIND_MACHINE, 0, 1, 2, kRules},
      {0, 2},
      {PMCS_UNWIND_ROW(0, 0), PMCS_UNWIND_ROW(1, 1)},
      {{PMCS_FRAME_DIRECT,
        PMCS_REGISTER_SP,
        0,
        8 * stride_of(generation),
        {PMCS_SAVED_AT_FRAME, 0, -8},
        {},
        {}},
       {.kind = PMCS_FRAME_OUTERMOST}},
  };
  const struct pmcs_range ranges[] = {{kMadeUpCode, kMadeUpCode + 2, 0, 1, 0},
                                      {(uintptr_t)spinning, (uintptr_t)spinning + 1, 0, 1, 0}};
  struct pmcs_table_upload adding = {sizeof adding, 1, (uintptr_t)&table, sizeof table};
  struct pmcs_ranges_upload setting = {sizeof setting,   (uint32_t)getpid(), key, generation, 2,
                                       (uintptr_t)ranges};
  must(ioctl(device, PMCS_IOC_ADD_TABLE, &adding), "ADD_TABLE");
  must(ioctl(device, PMCS_IOC_SET_RANGES, &setting), "SET_RANGES");
  must(ioctl(device, PMCS_IOC_DROP_TABLE, &(struct pmcs_drop){sizeof(struct pmcs_drop), 1}), "DROP_TABLE");
}

static void drop_ranges(void) {
  struct pmcs_drop drop = {sizeof drop, (uint32_t)getpid()};
  must(ioctl(device, PMCS_IOC_DROP_RANGES, &drop), "DROP_RANGES");
}

static void check(const struct pmcs_sample* sample) {
  static uint32_t last_generation;
  const struct pmcs_user_frames* frames = (const void*)((const char*)sample + sample->header.sections);
  if (sample->pc != (uintptr_t)spinning || sample->tid != (uint32_t)spinner) return;
  key = frames->key;
  if (frames->generation == 0) return;
  generations += frames->generation != last_generation;
  last_generation = frames->generation;
  ++*(frames->end == PMCS_END_WHOLE && frames->count == 1 + kWords / stride_of(frames->generation) ? &whole
                                                                                                   : &wrong);
}

static void check_samples(void) {
  static _Alignas(8) char buffer[1 << 16];
  const long got = read(device, buffer, sizeof buffer);
  for (long at = 0; at < got;) {
    const struct pmcs_sample* sample = (const void*)(buffer + at);
    check(sample);
    at += sample->header.size;
  }
}

static void start(uint32_t backend) {
  const struct pmcs_event cycles = {
      .flags = PMCS_EVENT_USER,
      .frequency = 2003,
      .groups = 1,
      .encodings = {{.flags = PMCS_ENCODING_VALID, .perf_type = 4, .config = 0x3c, .general_mask = ~0U}}};
  struct pmcs_config config = {.size = sizeof config,
                               .backend = backend,
                               .event_size = sizeof cycles,
                               .event_count = 1,
                               .events = (uintptr_t)&cycles};
  struct pmcs_stack_config stacks = {.size = sizeof stacks, .mode = PMCS_STACKS_UNWIND, .slice_bytes = 64};
  must(device = open(PMCS_DEVICE, O_RDWR | O_NONBLOCK), "open");
  must(ioctl(device, PMCS_IOC_CONFIGURE, &config), "CONFIGURE");
  must(ioctl(device, PMCS_IOC_SET_STACKS, &stacks), "SET_STACKS");
  must(ioctl(device, PMCS_IOC_START, 0), "START");
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  start((uint32_t)strtol(argv[1], NULL, 10));
  pthread_t thread;
  pthread_create(&thread, NULL, spin, NULL);
  const long wanted = strtol(argv[2], NULL, 10);
  for (uint32_t generation = 1; !wrong && (whole < wanted || generations < wanted / 4); ++generation) {
    if (generation % 8 == 0) drop_ranges();
    upload(generation);
    check_samples();
  }
  drop_ranges();
  struct pmcs_stack_stats stats = {.size = sizeof stats};
  must(ioctl(device, PMCS_IOC_STACK_STATS, &stats), "STACK_STATS");
  printf("{\"whole\": %ld, \"wrong\": %ld, \"generations\": %ld, \"leaked_bytes\": %llu}\n", whole, wrong,
         generations, stats.upload_bytes);
  // The session ends while it is walking, with uploads in place.
  upload(1);
  return 0;
}
