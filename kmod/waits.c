// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Three probes in the scheduler keep the table of waiters, and choose the waits to sample.
 * They run with preemption off, mostly under a run queue's lock, so they wait for nothing
 * and wake no one. The session lock guards turning them on and off: the control lock
 * would not do, since registering a probe takes the hotplug lock.
 *
 * Why nothing is left once unhook() returns:
 *
 * 1. The scheduler passes each of these tracepoints with preemption off, so a grace
 *    period after unregistering outlasts every call of a probe.
 * 2. Only a probe queues a writer's work, so none is queued after that. irq_work_sync()
 *    then outlasts the work that was. Only that and the probes write to rings for us.
 * 3. That wait ends even if a CPU has gone offline. Work is queued on the probe's own
 *    CPU, tracepoints are silent on one that is marked offline, and a dying CPU runs its
 *    remaining work after it has been so marked.
 *
 * Hotplug and suspend need no callback. There is no state in hardware, every possible CPU
 * has its part from the start, and rings last as long as the session. Closing unhooks
 * before the session frees anything, and the module cannot be unloaded until then.
 */
#include <linux/log2.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>
#include <trace/events/sched.h>

#include "arch.h"
#include "argument.h"
#include "compat.h"
#include "wait_sample.h"
#include "waits.h"

#define MAX_SHARE_OF_MEMORY 8

/* The client can write to every slot, but not to this. */
struct pmcs_waiters {
	struct pmcs_waiter *slots;
	u32 mask;
};

static __always_inline struct pmcs_waiter *pmcs_waiter_at(struct pmcs_waiters *table, u32 hash)
{
	return &table->slots[hash & table->mask];
}

static __always_inline bool pmcs_waiter_take(struct pmcs_waiter *waiter, u32 tid)
{
	return !cmpxchg(&waiter->tid, 0, tid);
}

static __always_inline void pmcs_waiter_set_since(struct pmcs_waiter *waiter, u64 since)
{
	/* Pairs with the client's first load of it... */
	smp_store_release(&waiter->since, since);
	/* ...and this with its second, after the other fields. */
	smp_wmb();
}

static __always_inline void pmcs_waiter_free(struct pmcs_waiter *waiter)
{
	/* Pairs with pmcs_waiter_take(). */
	smp_store_release(&waiter->tid, 0);
}

#include <pmcsample/wait_step.h>

struct waits_cpu {
	struct pmcs_wait_pace pace;
	struct pmcs_wait ended; /* during a switch; here, it needs no stack frame */
	struct pmcs_wait_writer writer;
};

struct pmcs_waits {
	struct pmcs_waiters table;
	struct pmcs_wait_rules rules;
	struct waits_cpu __percpu *cpus;
	u64 started; /* 0 while they are off */
};

/* Until all the probes are in place, each would see only a part of a thread's steps. */
static __always_inline bool has_begun(const struct pmcs_waits *waits)
{
	/* Pairs with turn_on(). */
	return likely(smp_load_acquire(&waits->rules.floor));
}

static __always_inline struct pmcs_wait_moment moment_of(const struct task_struct *task, u64 now)
{
	return (struct pmcs_wait_moment){
		.now = now,
		.tid = task->pid,
		.pid = task->tgid,
		.cpu = task_cpu(task),
		.flags = (task->in_iowait ? PMCS_WAIT_IO : 0) |
			 (task->flags & PF_KTHREAD ? PMCS_WAIT_KERNEL_THREAD : 0),
	};
}

/* Not by the tracepoint's prev_state: a thread can be woken after that was read. */
static __always_inline void leave(struct pmcs_waits *waits, struct waits_cpu *cpu,
				  struct task_struct *prev, bool preempt, u64 now)
{
	struct pmcs_wait_moment at = moment_of(prev, now);
	unsigned int state = READ_ONCE(prev->__state);

	if (unlikely(state == TASK_DEAD))
		pmcs_wait_exit(&waits->table, &cpu->pace, &at);
	else
		pmcs_wait_leave(&waits->table, &waits->rules, &cpu->pace, &at,
				preempt || state == TASK_RUNNING);
}

static __always_inline void arrive(struct pmcs_waits *waits, struct waits_cpu *cpu,
				   struct task_struct *next, u64 now)
{
	struct pmcs_wait_moment at = moment_of(next, now);
	u64 paid_until = cpu->pace.paid_until;

	if (likely(!pmcs_wait_arrive(&waits->table, &waits->rules, &cpu->pace, &at, &cpu->ended)))
		return;
	/* Waits that the filters turn away must not raise the threshold for the others. */
	if (!pmcs_wait_writer_begin(&cpu->writer, next, &cpu->ended, pmcs_wait_weight(&cpu->ended)))
		cpu->pace.paid_until = paid_until;
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	struct pmcs_waits *waits = data;
	struct waits_cpu *cpu;
	u64 now;

	if (!has_begun(waits))
		return;
	now = ktime_get_mono_fast_ns();
	cpu = this_cpu_ptr(waits->cpus);
	cpu->pace.switches++;
	cpu->writer.has_moved_on = true;
	if (prev->pid)
		leave(waits, cpu, prev, preempt, now);
	if (next->pid)
		arrive(waits, cpu, next, now);
}

static __always_inline bool is_on_a_cpu(const struct task_struct *task)
{
#ifdef CONFIG_SMP
	return READ_ONCE(task->on_cpu);
#else
	return task == current;
#endif
}

static __always_inline void wake(struct pmcs_waits *waits, struct task_struct *task, bool is_new)
{
	struct pmcs_wait_moment at;

	if (!has_begun(waits) || is_on_a_cpu(task) || !task->pid)
		return;
	at = moment_of(task, ktime_get_mono_fast_ns());
	pmcs_wait_wake(&waits->table, &waits->rules, &this_cpu_ptr(waits->cpus)->pace, &at, is_new);
}

static void on_wakeup(void *data, struct task_struct *task)
{
	wake(data, task, false);
}

static void on_wakeup_new(void *data, struct task_struct *task)
{
	wake(data, task, true);
}

/* They go in reverse, so that no wait is sampled whose wake-up could have been missed. */
static struct probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint; /* the kernel exports none of these */
} probes[] = {
	{ "sched_wakeup_new", on_wakeup_new },
	{ "sched_wakeup", on_wakeup },
	{ "sched_switch", on_switch },
};

static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(tracepoint->name, probes[i].name))
			probes[i].tracepoint = tracepoint;
}

static bool find_tracepoints(void)
{
	unsigned int i;

	/* A kernel that passes other arguments fails the build here. */
	check_trace_callback_type_sched_wakeup_new(on_wakeup_new);
	check_trace_callback_type_sched_wakeup(on_wakeup);
	check_trace_callback_type_sched_switch(on_switch);
	if (!IS_ENABLED(CONFIG_TRACEPOINTS))
		return false;
	if (!probes[0].tracepoint)
		for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		if (!probes[i].tracepoint)
			return false;
	return true;
}

/* Takes out the first `count` probes. */
static void unhook(struct pmcs_waits *waits, unsigned int count)
{
	unsigned int id;

	while (IS_ENABLED(CONFIG_TRACEPOINTS) && count--)
		tracepoint_probe_unregister(probes[count].tracepoint, probes[count].function, waits);
	/* Patching the tracepoints has just interrupted every CPU anyway. */
	synchronize_rcu_expedited();
	for_each_possible_cpu(id)
		irq_work_sync(&per_cpu_ptr(waits->cpus, id)->writer.work);
	/* Only now, since a probe that finds the table full writes it too. */
	waits->rules.floor = 0;
	waits->started = 0;
}

static int hook(struct pmcs_waits *waits)
{
	unsigned int i;

	for (i = 0; IS_ENABLED(CONFIG_TRACEPOINTS) && i < ARRAY_SIZE(probes); i++) {
		int err = tracepoint_probe_register(probes[i].tracepoint, probes[i].function, waits);

		if (err) {
			unhook(waits, i);
			return err;
		}
	}
	return 0;
}

static size_t table_bytes(u32 slots)
{
	return PAGE_ALIGN(slots * sizeof(struct pmcs_waiter));
}

static void empty_table(struct pmcs_waiters *table)
{
	u32 first;

	for (first = 0; first <= table->mask; first += PMCS_MIN_WAITERS) {
		memset(&table->slots[first], 0, PMCS_MIN_WAITERS * sizeof(*table->slots));
		cond_resched();
	}
}

static int turn_on(struct pmcs_waits *waits, u64 period)
{
	unsigned int id;
	int err;

	for_each_possible_cpu(id) {
		struct waits_cpu *cpu = per_cpu_ptr(waits->cpus, id);

		cpu->pace.paid_until = 0;
		err = pmcs_wait_writer_prepare(&cpu->writer);
		if (err)
			return err;
	}
	empty_table(&waits->table);
	waits->rules.period = period;
	err = hook(waits);
	if (err)
		return err;
	waits->started = ktime_get_mono_fast_ns();
	/* Pairs with has_begun(). */
	smp_store_release(&waits->rules.floor, waits->started);
	return 0;
}

/*
 * A debt from a long period would keep a short one's threshold high for as long, so it
 * shrinks too. A race with a probe can only misjudge the pace, which adds no bias.
 */
static void change_period(struct pmcs_waits *waits, u64 period)
{
	u64 old = waits->rules.period, now = ktime_get_mono_fast_ns();
	unsigned int id;

	WRITE_ONCE(waits->rules.period, period);
	if (period >= old)
		return;
	for_each_possible_cpu(id) {
		struct pmcs_wait_pace *pace = &per_cpu_ptr(waits->cpus, id)->pace;
		u64 paid_until = READ_ONCE(pace->paid_until);

		if (paid_until > now)
			WRITE_ONCE(pace->paid_until,
				   now + mul_u64_u64_div_u64(paid_until - now, period, old));
	}
}

static void free_waits(struct pmcs_waits *waits)
{
	free_percpu(waits->cpus);
	vfree(waits->table.slots);
	kfree(waits);
}

static struct pmcs_waits *create_waits(struct pmcs_session *session, u32 slots)
{
	struct pmcs_waits *waits;
	unsigned int id;

	if (table_bytes(slots) >> PAGE_SHIFT > totalram_pages() / MAX_SHARE_OF_MEMORY)
		return NULL;
	waits = kzalloc(sizeof(*waits), GFP_KERNEL);
	if (!waits)
		return NULL;
	waits->table.slots = vmalloc_user(table_bytes(slots));
	waits->table.mask = slots - 1;
	waits->cpus = alloc_percpu(struct waits_cpu);
	if (!waits->table.slots || !waits->cpus) {
		free_waits(waits);
		return NULL;
	}
	for_each_possible_cpu(id)
		pmcs_wait_writer_init(&per_cpu_ptr(waits->cpus, id)->writer, session->cpus[id]);
	return waits;
}

void pmcs_waits_destroy(struct pmcs_waits *waits)
{
	unsigned int id;

	if (!waits)
		return;
	if (waits->started)
		unhook(waits, ARRAY_SIZE(probes));
	/* What tracepoints ask for before code may go, whatever guards them in this kernel. */
	tracepoint_synchronize_unregister();
	for_each_possible_cpu(id)
		pmcs_wait_writer_destroy(&per_cpu_ptr(waits->cpus, id)->writer);
	free_waits(waits);
}

/* With the session lock. */
static int apply(struct pmcs_session *session, struct pmcs_wait_config *config)
{
	bool on = config->flags & PMCS_WAITS_ON;
	struct pmcs_waits *waits;
	int err = 0;

	if (!find_tracepoints())
		return -EOPNOTSUPP;
	waits = session->waits ?: create_waits(session, config->slots);
	if (!waits)
		return -ENOMEM;
	/* Pairs with pmcs_session_waits(). */
	smp_store_release(&session->waits, waits);
	if (config->slots != waits->table.mask + 1)
		return -EINVAL;
	if (on && waits->started)
		change_period(waits, config->period);
	else if (on)
		err = turn_on(waits, config->period);
	else if (waits->started)
		unhook(waits, ARRAY_SIZE(probes));
	config->started = waits->started;
	/* A reader that sees them off also sees their last sample. */
	smp_store_release(&session->waits_are_on, !!waits->started);
	return err;
}

int pmcs_waits_set(struct pmcs_session *session, struct pmcs_wait_config *config)
{
	int err;

	if (config->flags & ~PMCS_WAITS_ON || config->reserved || !is_power_of_2(config->slots) ||
	    config->slots < PMCS_MIN_WAITERS || config->slots > PMCS_MAX_WAITERS ||
	    config->period < PMCS_MIN_WAIT_PERIOD || config->period > PMCS_MAX_WAIT_PERIOD)
		return -EINVAL;
	pmcs_session_lock();
	err = apply(session, config);
	pmcs_session_unlock();
	if (!(config->flags & PMCS_WAITS_ON))
		wake_up_interruptible_poll(session->readers, EPOLLIN | EPOLLRDNORM);
	return err;
}

int pmcs_waits_report(struct pmcs_waits *waits, void __user *argument)
{
	struct pmcs_wait_stats stats;
	int err = pmcs_argument_read(&stats, sizeof(stats), sizeof(stats.size), argument);
	u32 khz = pmcs_arch_cycles_khz();
	unsigned int id;
	u64 cycles = 0;

	if (err)
		return err;
	if (stats.reserved)
		return -EINVAL;
	stats = (struct pmcs_wait_stats){ .size = stats.size };
	for_each_possible_cpu(id) {
		const struct waits_cpu *cpu = per_cpu_ptr(waits->cpus, id);
		u64 lost = READ_ONCE(cpu->writer.lost);

		stats.switches += READ_ONCE(cpu->pace.switches);
		stats.untracked += READ_ONCE(cpu->pace.untracked);
		stats.lost += lost;
		stats.taken += lost + READ_ONCE(cpu->writer.stored);
		cycles += READ_ONCE(cpu->writer.handler_cycles);
	}
	stats.handler_ns = khz ? mul_u64_u32_div(cycles, NSEC_PER_MSEC, khz) : 0;
	return pmcs_argument_write(argument, &stats);
}

int pmcs_waits_map(struct pmcs_waits *waits, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) ||
	    vma->vm_end - vma->vm_start != table_bytes(waits->table.mask + 1))
		return -EINVAL;
	/* As with a ring, a forked child must not keep the session alive. */
	vm_flags_set(vma, VM_DONTCOPY);
	return remap_vmalloc_range(vma, waits->table.slots, 0);
}
