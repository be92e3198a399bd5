// SPDX-License-Identifier: GPL-2.0-or-later
// Walks the current thread's CPython frames, and writes them to the ring that its sample will go to next.
#pragma once

#include "kernel.bpf.h"
#include "output.h"

// The same budget as the module's. A fault is slow, and so is device memory.
#define MOST_FAULTS 4
#define MOST_NANOSECONDS 4000000
#define STEPS_BETWEEN_CLOCKS 4

struct pmcs_reader {
  __u64 began;
  __u32 faults;
};

static __always_inline bool pmcs_read(struct pmcs_reader* reader, __u64 address, void* to, __u64 bytes) {
  if (reader->faults >= MOST_FAULTS) return false;
  const bool worked = bpf_probe_read_user(to, bytes, (const void*)address) == 0;
  reader->faults += !worked;
  return worked;
}

#include <pmcsample/cpython_step.h>

struct scratch {
  struct pmcs_reader reader;
  struct pmcs_cpython_layout layout;
  struct pmcs_cpython_walk walk;
  struct pmc_bpf_output output;
  struct pmcs_runtime_frame frames[PMCS_MAX_RUNTIME_FRAMES];
};

// Linux runs no two of these programs at once on a CPU.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct scratch);
} scratches SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, PMCS_MAX_RUNTIMES);
  __type(key, __u64);
  __type(value, struct pmcs_cpython_layout);
} layouts SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

static __always_inline struct scratch* own_scratch(void) {
  const __u32 first = 0;
  return bpf_map_lookup_elem(&scratches, &first);
}

// Returns whether the walk goes on. It is global, so that the verifier goes through it only once.
__noinline int take_step(__u32 steps) {
  struct scratch* scratch = own_scratch();
  if (!scratch || !scratch->walk.frame) return false;
  __u64 count = scratch->output.list.count;
  if (count >= PMCS_MAX_RUNTIME_FRAMES) return false;
  if (steps % STEPS_BETWEEN_CLOCKS == STEPS_BETWEEN_CLOCKS - 1 &&
      bpf_ktime_get_ns() - scratch->reader.began > MOST_NANOSECONDS)
    scratch->reader.faults = MOST_FAULTS;
  const enum pmcs_cpython_result result =
      pmcs_cpython_step(&scratch->reader, &scratch->layout, &scratch->walk, &scratch->frames[count]);
  if (result == PMCS_CPYTHON_BROKEN) scratch->output.list.end = PMCS_END_UNREADABLE;
  scratch->output.list.count += result == PMCS_CPYTHON_FOUND;
  return result != PMCS_CPYTHON_BROKEN;
}

static __always_inline void write_python_frames(void* context) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  const __u64 start_stack = BPF_CORE_READ(task, mm, start_stack);
  const struct pmcs_cpython_layout* layout = bpf_map_lookup_elem(&layouts, &start_stack);
  if (!layout) return;
  struct scratch* scratch = own_scratch();
  if (!scratch) return;

  scratch->reader = (struct pmcs_reader){.began = bpf_ktime_get_ns()};
  struct pmcs_runtime_frames* list = &scratch->output.list;
  scratch->layout = *layout;
  *list = (struct pmcs_runtime_frames){.kind = PMCS_RUNTIME_CPYTHON};
  if (!pmcs_cpython_begin(&scratch->reader, &scratch->layout, BPF_CORE_READ(task, thread.fsbase),
                          &scratch->walk))
    list->end = PMCS_END_UNREADABLE;
  for (__u32 steps = 0; steps < PMCS_CPYTHON_MOST_STEPS; ++steps) {
    if (!take_step(steps)) break;
  }
  list->calls = scratch->walk.calls;
  if (list->end == PMCS_END_WHOLE) list->end = pmcs_cpython_end(&scratch->walk);
  __u64 count = list->count;
  if (count > PMCS_MAX_RUNTIME_FRAMES) return;
  scratch->output.nanoseconds = bpf_ktime_get_ns() - scratch->reader.began;
  bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &scratch->output,
                        sizeof scratch->output + count * sizeof *scratch->frames);
}
