/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's state on one CPU. */
#ifndef PMCS_CPU_H
#define PMCS_CPU_H

#include <linux/workqueue.h>

#include "bits.h"
#include "config.h"
#include "period.h"
#include "ring.h"
#include "throttle.h"

struct perf_sample_data;

/* The `due` of a stream that only counts, by design or while throttled. */
#define PMCS_NEVER U64_MAX

/*
 * One event on one CPU. While it runs, its interrupt alone writes the first part,
 * and the control path only reads it. All of it outlives halts and hotplug.
 */
struct pmcs_stream {
	u64 count; /* the total when the backend last brought it up to date */
	u64 due; /* the count at which the next sample is wanted */
	u64 sampled_count; /* the count at the last sample */
	u64 paid_until;
	u64 throttled_since; /* 0 unless throttled */
	u64 stored;
	u64 stored_weight;
	struct pmcs_period period;
	u64 lost[PMCS_MAX_LOSSES];
	u64 lost_weight;
	u64 filtered;
	u64 filtered_weight;
	u64 throttles;
	const struct perf_sample_data *records; /* the driver's, during a sample */

	/* Under the control lock. */
	u8 index;
	const struct pmcs_event *event;
	u64 origin; /* while running, the time less this is its active time */
	u64 since; /* when it began to run or starve */
	u64 active_ns;
	u64 starved_ns;
	u64 throttled_ns;
	u64 throttled_weight;
};

struct pmcs_cpu {
	/* Written by this CPU's interrupts. */
	struct pmcs_ring ring;
	struct pmcs_tariff tariff;
	u64 sequence;
	u64 late_interrupts;
	struct irq_work throttle_work;

	/* Constant. */
	unsigned int id;
	const struct pmcs_plan *plan;
	struct delayed_work *resume_work;
	void *private; /* the backend's */

	/* Constant while started. */
	bool with_sections; /* values, records or stacks */
	struct pmcs_stacks *stacks; /* the session's, or NULL */

	/* Under the control lock. The masks are sets of events. */
	bool attached;
	enum pmcs_reason failure; /* of the last attempt to attach */
	enum pmcs_core_type core_type;
	u64 countable; /* has an encoding for this core type */
	u64 running; /* interrupts read this */
	u64 starved; /* wanted, but without a counter */

	struct pmcs_stream streams[];
};

static inline const struct pmcs_encoding *pmcs_cpu_encoding(const struct pmcs_cpu *cpu,
							    unsigned int index)
{
	return &cpu->plan->events[index].encodings[cpu->core_type];
}

/* resume_work is queued when a stream is throttled, and must lead to pmcs_cpu_switch(). */
struct pmcs_cpu *pmcs_cpu_create(unsigned int id, const struct pmcs_plan *plan,
				 wait_queue_head_t *readers, struct delayed_work *resume_work);
/* The CPU must be detached. Afterwards it can no longer queue resume_work. */
void pmcs_cpu_destroy(struct pmcs_cpu *cpu);

/* These need the control lock, and but for pmcs_cpu_attach() an attached CPU. */
enum pmcs_reason pmcs_cpu_attach(struct pmcs_cpu *cpu, u32 *bad_event);
void pmcs_cpu_detach(struct pmcs_cpu *cpu);
enum pmcs_reason pmcs_cpu_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event);
/* Runs just these events, and ends any throttling. */
void pmcs_cpu_switch(struct pmcs_cpu *cpu, u64 events);
u64 pmcs_cpu_throttled(const struct pmcs_cpu *cpu);
/* Fills in every event's present total; also for a detached CPU. */
void pmcs_cpu_read(struct pmcs_cpu *cpu, u64 *counts);

#endif /* PMCS_CPU_H */
