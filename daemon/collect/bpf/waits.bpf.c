// SPDX-License-Identifier: GPL-2.0-or-later
// The scheduler's hook for the perf source. A switch is told of while the old thread still has the CPU, so
// the sample is left to a second program, which runs in the new thread. perf adds the stack to its output.
#include <linux/errno.h>
#include <pmcsample/waits.h>

#include "python.bpf.h"

// The daemon sets the number of entries of this and of `cpus`.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pmcs_waiter);
} waiters SEC(".maps");

struct pmcs_waiters {
  __u32 mask;
};

static __always_inline struct pmcs_waiter* pmcs_waiter_at(struct pmcs_waiters* table, __u32 hash) {
  const __u32 index = hash & table->mask;
  return bpf_map_lookup_elem(&waiters, &index);
}

static __always_inline bool pmcs_waiter_take(struct pmcs_waiter* waiter, __u32 tid) {
  return __sync_val_compare_and_swap(&waiter->tid, 0, tid) == 0;
}

// x86 keeps stores in order, so only the compiler must be told to.
static __always_inline void pmcs_waiter_set_since(struct pmcs_waiter* waiter, __u64 since) {
  asm volatile("" ::: "memory");
  waiter->since = since;
  asm volatile("" ::: "memory");
}

static __always_inline void pmcs_waiter_free(struct pmcs_waiter* waiter) {
  waiter->tid = 0;
}

#include <pmcsample/wait_step.h>

#include "wait_maps.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct pmc_bpf_wait_cpu);
} cpus SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct pmc_bpf_wait_rules);
} rules SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} samples SEC(".maps");

/// Null while waits are off.
static __always_inline struct pmc_bpf_wait_rules* rules_in_force(void) {
  const __u32 first = 0;
  struct pmc_bpf_wait_rules* found = bpf_map_lookup_elem(&rules, &first);
  return found && found->rules.floor ? found : NULL;
}

static __always_inline struct pmc_bpf_wait_cpu* cpu_state(__u32 id) {
  return bpf_map_lookup_elem(&cpus, &id);
}

static __always_inline struct pmcs_wait_moment moment_of(struct task_struct* task, __u64 now, __u32 cpu) {
  const __u8 flags = (BPF_CORE_READ_BITFIELD(task, in_iowait) ? PMCS_WAIT_IO : 0) |
                     (task->flags & PF_KTHREAD ? PMCS_WAIT_KERNEL_THREAD : 0);
  return (struct pmcs_wait_moment){now, task->pid, task->tgid, cpu, flags};
}

static __always_inline void write_sample(void* context, const struct pmc_bpf_wait_rules* shared,
                                         struct pmc_bpf_wait_cpu* cpu) {
  cpu->is_due = false;
  const long result =
      bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, &cpu->sample, sizeof cpu->sample);
  if (result == -EOPNOTSUPP) {
    // The event follows another cgroup, whose samples this one is not to displace.
    const __u64 cost = shared->rules.period / 2;
    if (cpu->pace.paid_until > cost) cpu->pace.paid_until -= cost;
    return;
  }
  cpu->taken++;
  cpu->lost += result != 0;
}

// Linux may leave a program's run out, and then a sample is still due. It goes without its stack.
static __always_inline void arrive(void* context, struct pmc_bpf_wait_rules* shared,
                                   struct pmc_bpf_wait_cpu* cpu, const struct pmcs_wait_moment* at) {
  if (cpu->is_due) {
    cpu->sample.wait.flags |= PMC_BPF_WAIT_IS_LATE;
    write_sample(context, shared, cpu);
  }
  struct pmcs_waiters table = {shared->slot_mask};
  cpu->pace.arrived = cpu->sample.tid = at->tid;
  cpu->sample.pid = at->pid;
  cpu->is_due = at->tid && pmcs_wait_arrive(&table, &shared->rules, &cpu->pace, at, &cpu->sample.wait);
}

// A tracepoint's arguments come as an array of words.
SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  const __u32 id = bpf_get_smp_processor_id();
  struct pmc_bpf_wait_rules* shared = rules_in_force();
  struct pmc_bpf_wait_cpu* cpu = cpu_state(id);
  if (!shared || !cpu) return 0;
  const bool is_preempted = (__u8)arguments[0];
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  struct pmcs_waiters table = {shared->slot_mask};
  const __u64 now = bpf_ktime_get_ns();
  cpu->pace.switches++;

  struct pmcs_wait_moment at = moment_of(previous, now, id);
  const unsigned int state = previous->__state;
  if (at.tid && state == TASK_DEAD) {
    pmcs_wait_exit(&table, &cpu->pace, &at);
  } else if (at.tid) {
    pmcs_wait_leave(&table, &shared->rules, &cpu->pace, &at, is_preempted || state == TASK_RUNNING);
  }
  at = moment_of(next, now, id);
  arrive(arguments, shared, cpu, &at);
  return 0;
}

static __always_inline int wake(struct task_struct* task, bool is_new) {
  const __u32 id = bpf_get_smp_processor_id();
  struct pmc_bpf_wait_rules* shared = rules_in_force();
  struct pmc_bpf_wait_cpu* cpu = cpu_state(id);
  if (!shared || !cpu || BPF_CORE_READ_BITFIELD(task, on_cpu)) return 0;
  struct pmcs_waiters table = {shared->slot_mask};
  const struct pmcs_wait_moment at = moment_of(task, bpf_ktime_get_ns(), id);
  pmcs_wait_wake(&table, &shared->rules, &cpu->pace, &at, is_new);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64* arguments) {
  return wake((struct task_struct*)arguments[0], false);
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(const __u64* arguments) {
  return wake((struct task_struct*)arguments[0], true);
}

static __always_inline int sample_if_due(void* context) {
  const __u32 id = bpf_get_smp_processor_id();
  struct pmc_bpf_wait_cpu* cpu = cpu_state(id);
  struct task_struct* task = bpf_get_current_task_btf();
  if (!cpu || (!cpu->is_due && cpu->pace.arrived == (__u32)task->pid)) return 0;
  struct pmc_bpf_wait_rules* shared = rules_in_force();
  if (!shared) return 0;
  const __u64 began = bpf_ktime_get_ns();
  if (cpu->pace.arrived != (__u32)task->pid) {
    const struct pmcs_wait_moment at = moment_of(task, began, id);
    arrive(context, shared, cpu, &at);
    if (!cpu->is_due) return 0;
  }
  const struct pt_regs* user = (const struct pt_regs*)bpf_task_pt_regs(task);
  cpu->sample.wait.arguments[0] = user->di;
  cpu->sample.wait.arguments[1] = user->si;
  write_python_frames(context);
  write_sample(context, shared, cpu);
  cpu->nanoseconds += bpf_ktime_get_ns() - began;
  return 0;
}

// One of these two is loaded. Linux has the tracepoint from 6.15.
SEC("?tp_btf/sched_exit_tp")
int after_switch(__u64* arguments) {
  const bool has_switched = (__u8)arguments[0];
  return has_switched ? sample_if_due(arguments) : 0;
}

SEC("?kprobe")
int at_finish_task_switch(void* context) {
  return sample_if_due(context);
}

// Writes a struct pmcs_thread for each thread that has a user mode and is on no CPU.
SEC("iter/task")
int list_threads(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || !task->mm || BPF_CORE_READ_BITFIELD(task, on_cpu)) return 0;
  const struct pt_regs* user = (const struct pt_regs*)bpf_task_pt_regs(task);
  struct pmcs_thread thread = {sizeof thread, task->pid, task->thread.fsbase, task->mm->start_stack};
  struct pmcs_registers* registers = &thread.registers;
  registers->pc = user->ip;
  registers->known = 0xffff;  // These sixteen, in the order of their DWARF numbers.
  __u64* value = registers->value;
  *value++ = user->ax, *value++ = user->dx, *value++ = user->cx, *value++ = user->bx;
  *value++ = user->si, *value++ = user->di, *value++ = user->bp, *value++ = user->sp;
  *value++ = user->r8, *value++ = user->r9, *value++ = user->r10, *value++ = user->r11;
  *value++ = user->r12, *value++ = user->r13, *value++ = user->r14, *value = user->r15;
  // Only a 32-bit program begins with its stack so low.
  if (thread.start_stack >> 32 == 0) registers->flags = PMCS_REGISTERS_32BIT;
  if (registers->pc) bpf_seq_write(context->meta->seq, &thread, sizeof thread);
  return 0;
}

char licence[] SEC("license") = "GPL";
