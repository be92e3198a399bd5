/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a hook in the scheduler does for waits.h, written once for the module, for BPF,
 * and for a reader of perf's records. The scheduler orders the steps of one thread, so
 * only the taking of a slot is atomic. No content of the table is used as an index.
 *
 * The including file defines struct pmcs_waiters, and these before it includes this:
 *
 *	struct pmcs_waiter *pmcs_waiter_at(struct pmcs_waiters *, __u32 hash);
 *		the slot at the hash's low bits, or NULL
 *	bool pmcs_waiter_take(struct pmcs_waiter *, __u32 tid);
 *		sets its tid, atomically, if that is 0
 *	void pmcs_waiter_set_since(struct pmcs_waiter *, __u64 since);
 *		a store with release order, which no later store passes
 *	void pmcs_waiter_free(struct pmcs_waiter *);
 *		sets its tid to 0, with release order
 */
#ifndef PMCSAMPLE_WAIT_STEP_H
#define PMCSAMPLE_WAIT_STEP_H

#include <pmcsample/waits.h>

/* A table that is a quarter full has no slot for one thread in 65,536. */
#define PMCS_WAITER_PROBES 8
#define PMCS_WAIT_CREDIT_BITS 24
/* A CPU takes so many samples at once before its threshold rises, */
#define PMCS_WAIT_BURST 32
/* and so many more for each doubling. */
#define PMCS_WAITS_PER_DOUBLING 4
#define PMCS_MOST_WAIT_DOUBLINGS 20

/* Shared by all CPUs. */
struct pmcs_wait_rules {
	__u64 period;
	/*
	 * A thread without a slot has waited since this time. It is the start, or when the
	 * table last had no room. No step may be taken while it is 0.
	 */
	__u64 floor;
};

/* One CPU's. */
struct pmcs_wait_pace {
	__u64 paid_until;
	__u64 switches;
	__u64 untracked;
	__u32 arrived; /* the last thread that did */
};

/* A thread at one of its steps. */
struct pmcs_wait_moment {
	__u64 now;
	__u32 tid; /* not 0 */
	__u32 pid;
	__u16 cpu;
	__u8 flags; /* PMCS_WAIT_* */
};

static __always_inline __u32 pmcs_wait_scramble(__u64 number)
{
	return (__u32)(number * 0x9e3779b97f4a7c15ULL >> 32);
}

static __always_inline __u32 pmcs_waiter_hash(__u32 tid, __u32 probe)
{
	return tid + probe * (pmcs_wait_scramble(tid) | 1);
}

static __always_inline struct pmcs_waiter *pmcs_waiter_find(struct pmcs_waiters *table, __u32 tid)
{
	__u32 probe;

	for (probe = 0; probe < PMCS_WAITER_PROBES; probe++) {
		struct pmcs_waiter *waiter = pmcs_waiter_at(table, pmcs_waiter_hash(tid, probe));

		if (!waiter || waiter->tid == tid)
			return waiter;
	}
	return NULL; /* NOLINT(modernize-use-nullptr) */
}

static __always_inline void pmcs_waiter_reset(struct pmcs_waiter *waiter,
					      const struct pmcs_wait_moment *at)
{
	pmcs_waiter_set_since(waiter, 0);
	waiter->pid = at->pid;
	waiter->ready = 0;
	waiter->ran = 0;
	waiter->credit = pmcs_wait_scramble(at->now);
	waiter->cpu = at->cpu;
	waiter->flags = at->flags;
	waiter->ignored = 0;
}

static __always_inline struct pmcs_waiter *pmcs_waiter_add(struct pmcs_waiters *table,
							   struct pmcs_wait_pace *pace,
							   const struct pmcs_wait_moment *at)
{
	__u32 probe;

	for (probe = 0; probe < PMCS_WAITER_PROBES; probe++) {
		struct pmcs_waiter *waiter = pmcs_waiter_at(table, pmcs_waiter_hash(at->tid, probe));

		if (waiter && !waiter->tid && pmcs_waiter_take(waiter, at->tid)) {
			pmcs_waiter_reset(waiter, at);
			return waiter;
		}
	}
	pace->untracked++;
	return NULL; /* NOLINT(modernize-use-nullptr) */
}

static __always_inline void pmcs_waiter_drop(struct pmcs_waiter *waiter)
{
	pmcs_waiter_set_since(waiter, 0);
	pmcs_waiter_free(waiter);
}

/* A thread that makes an exec leaves with its process's ID, and none ever exits with its own. */
static __always_inline void pmcs_wait_notice_exec(struct pmcs_waiters *table,
						  const struct pmcs_wait_pace *pace,
						  const struct pmcs_wait_moment *at)
{
	struct pmcs_waiter *before;

	if (pace->arrived == at->tid || at->tid != at->pid || !pace->arrived)
		return;
	before = pmcs_waiter_find(table, pace->arrived);
	if (before && before->pid == at->pid && !before->since)
		pmcs_waiter_drop(before);
}

/* A thread leaves its CPU, and is still ready if it was preempted. */
static __always_inline void pmcs_wait_leave(struct pmcs_waiters *table, struct pmcs_wait_rules *rules,
					    struct pmcs_wait_pace *pace,
					    const struct pmcs_wait_moment *at, bool is_ready)
{
	struct pmcs_waiter *waiter = pmcs_waiter_find(table, at->tid);
	__u64 arrived = rules->floor;

	pmcs_wait_notice_exec(table, pace, at);
	if (!waiter)
		waiter = pmcs_waiter_add(table, pace, at);
	else
		arrived = waiter->since ? at->now : waiter->ready;
	if (!waiter) {
		rules->floor = at->now;
		return;
	}
	waiter->ran += at->now > arrived ? at->now - arrived : 0;
	waiter->ready = is_ready ? at->now : 0;
	waiter->cpu = at->cpu;
	waiter->flags = at->flags;
	pmcs_waiter_set_since(waiter, at->now);
}

/* It leaves for the last time. */
static __always_inline void pmcs_wait_exit(struct pmcs_waiters *table,
					   const struct pmcs_wait_pace *pace,
					   const struct pmcs_wait_moment *at)
{
	struct pmcs_waiter *waiter = pmcs_waiter_find(table, at->tid);

	pmcs_wait_notice_exec(table, pace, at);
	if (waiter)
		pmcs_waiter_drop(waiter);
}

/* A thread that is on no CPU becomes ready, or a new one does. */
static __always_inline void pmcs_wait_wake(struct pmcs_waiters *table,
					   const struct pmcs_wait_rules *rules,
					   struct pmcs_wait_pace *pace,
					   const struct pmcs_wait_moment *at, bool is_new)
{
	struct pmcs_waiter *waiter = pmcs_waiter_find(table, at->tid);

	if (waiter && !is_new) {
		if (waiter->since && !waiter->ready)
			waiter->ready = at->now;
		return;
	}
	if (waiter)
		pmcs_waiter_reset(waiter, at);
	else
		waiter = pmcs_waiter_add(table, pace, at);
	if (waiter) {
		waiter->ready = at->now;
		pmcs_waiter_set_since(waiter, is_new ? at->now : rules->floor);
	}
}

/* It depends on earlier samples alone, so that it adds no bias. */
static __always_inline __u64 pmcs_wait_threshold(const struct pmcs_wait_pace *pace, __u64 period,
						 __u64 now)
{
	__u64 cost = period / 2, calm = now + PMCS_WAIT_BURST * cost, doublings;

	if (pace->paid_until <= calm)
		return period;
	doublings = 1 + (pace->paid_until - calm) / (PMCS_WAITS_PER_DOUBLING * cost);
	period <<= doublings < PMCS_MOST_WAIT_DOUBLINGS ? doublings : PMCS_MOST_WAIT_DOUBLINGS;
	return period < PMCS_MAX_WAIT_PERIOD ? period : PMCS_MAX_WAIT_PERIOD;
}

/*
 * Adds a short wait to its thread's credit, and returns how many samples fall in it. Each
 * threshold's worth of waiting has one, at a point that is drawn anew: if it were always at
 * the end, threads that had once raised the threshold together would do so again. The
 * credit's top byte is that point, and the rest says how far the thread has come.
 */
static __always_inline __u32 pmcs_wait_draw(struct pmcs_waiter *waiter, __u64 length,
					    __u64 threshold, __u64 now)
{
	const __u32 whole = 1U << PMCS_WAIT_CREDIT_BITS;
	__u32 credit = waiter->credit, from = credit % whole, point = credit / whole;
	__u32 to = from + (__u32)((length << PMCS_WAIT_CREDIT_BITS) / threshold);
	__u32 samples = point * (whole / 256) - from < to - from;

	if (to >= whole) {
		to -= whole;
		point = pmcs_wait_scramble(now) / whole;
		samples += point * (whole / 256) < to;
	}
	waiter->credit = point * whole + to;
	return samples;
}

static __always_inline __u64 pmcs_wait_weight(const struct pmcs_wait *wait)
{
	return wait->until - wait->since > wait->threshold ? wait->until - wait->since : wait->threshold;
}

/*
 * A thread comes onto a CPU. Returns whether its wait is to be sampled, and only then
 * writes to `wait`: all but its header and arguments.
 */
static __always_inline bool pmcs_wait_arrive(struct pmcs_waiters *table,
					     const struct pmcs_wait_rules *rules,
					     struct pmcs_wait_pace *pace,
					     const struct pmcs_wait_moment *at, struct pmcs_wait *wait)
{
	struct pmcs_waiter *waiter = pmcs_waiter_find(table, at->tid);
	__u64 since = waiter ? waiter->since : rules->floor, ready = waiter ? waiter->ready : since;
	__u64 period = rules->period, now = at->now, threshold;

	pace->arrived = at->tid;
	if (!waiter)
		waiter = pmcs_waiter_add(table, pace, at);
	if (!waiter)
		return false;
	pmcs_waiter_set_since(waiter, 0);
	waiter->ready = now;
	if (!since || since >= now || waiter->ignored)
		return false;
	threshold = pmcs_wait_threshold(pace, period, now);
	if (now - since < threshold)
		threshold *= pmcs_wait_draw(waiter, now - since, threshold, now);
	if (!threshold)
		return false;
	pace->paid_until = (pace->paid_until > now ? pace->paid_until : now) + period / 2;
	wait->since = since;
	wait->ready = !ready || ready > now ? now : ready;
	if (wait->ready < since)
		wait->ready = since;
	wait->until = now;
	wait->threshold = threshold;
	wait->ran = waiter->ran;
	wait->flags = waiter->flags;
	wait->reserved = 0;
	return true;
}

#endif /* PMCSAMPLE_WAIT_STEP_H */
