/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's state on one CPU. */
#ifndef PMCS_CPU_H
#define PMCS_CPU_H

#include "bits.h"
#include "config.h"
#include "period.h"
#include "ring.h"
#include "throttle.h"

struct perf_sample_data;

/* The `due` of a stream that only counts. */
#define PMCS_NEVER U64_MAX

/* Where a sample's last 8 bytes begin: its CPU, event, mode, context and flags. */
#define PMCS_SAMPLE_TAIL offsetof(struct pmcs_sample, cpu)

/*
 * One event on one CPU. While it runs, its interrupt alone writes the first part,
 * and the control path only reads it. All of it outlives halts and hotplug.
 */
struct pmcs_stream {
	u64 count; /* the total when the backend last brought it up to date */
	u64 due; /* the count at which the next sample is wanted */
	u64 sampled_count; /* the count at the last sample */
	u64 sound_at; /* when its counter was last known to be undisturbed */
	u64 paid_until;
	u32 recent_samples;
	u8 backoff; /* the throttle has doubled its periods so many times */
	u64 stored;
	u64 stored_weight;
	struct pmcs_period period;
	u64 lost[PMCS_MAX_LOSSES];
	u64 lost_weight;
	u64 filtered;
	u64 filtered_weight;
	u64 throttles;
	u64 backoff_since; /* in active time: backoff_ns is complete up to here */
	u64 backoff_ns;
	const struct perf_sample_data *records; /* the driver's, during a sample */

	/* Under the control lock. */
	u8 index;
	const struct pmcs_event *event;
	u64 user_tail; /* the last 8 bytes of each sample in user mode */
	u64 origin; /* while running, the time less this is its active time */
	u64 since; /* when it began to run or starve */
	u64 active_ns;
	u64 starved_ns;
	u64 discarded_weight;
};

struct pmcs_cpu {
	/* Written by this CPU's interrupts. */
	struct pmcs_ring ring;
	u64 sequence;
	u64 late_interrupts;
	u64 handler_cycles; /* of get_cycles() */
	struct pmcs_throttle throttle;

	/* Constant. */
	unsigned int id;
	u32 longest_handler; /* the most that one interrupt adds to handler_cycles */
	const struct pmcs_plan *plan;
	void *private; /* the backend's */

	/* Constant while started. */
	bool with_sections; /* values, records or stacks */
	bool is_plain; /* every sample is wanted, and none has sections */
	struct pmcs_stacks *stacks; /* the session's, or NULL */

	/* Under the control lock. The masks are sets of events. */
	bool attached;
	bool unplugged; /* has gone offline since pmcs_cpu_identify() */
	enum pmcs_reason failure; /* of the last attempt to attach */
	enum pmcs_core_type core_type;
	u64 countable; /* has an encoding for this core type */
	u64 running; /* interrupts read this */
	u64 starved; /* wanted, but without a counter */
	u64 disturbances;
	u64 disturbed_from; /* the last one's span */
	u64 disturbed_until;

	struct pmcs_stream streams[];
};

static inline const struct pmcs_encoding *pmcs_cpu_encoding(const struct pmcs_cpu *cpu,
							    unsigned int index)
{
	return &cpu->plan->events[index].encodings[cpu->core_type];
}

struct pmcs_cpu *pmcs_cpu_create(unsigned int id, const struct pmcs_plan *plan,
				 wait_queue_head_t *readers);
/* The CPU must be closed. */
void pmcs_cpu_destroy(struct pmcs_cpu *cpu);

/*
 * A CPU is identified, opened and attached, and later detached and closed. These two
 * need the session lock, and must not have the control lock. Closing twice is harmless.
 */
enum pmcs_reason pmcs_cpu_open(struct pmcs_cpu *cpu, u32 *bad_event);
void pmcs_cpu_close(struct pmcs_cpu *cpu);

/* These need the control lock and an online CPU, which from the third on is attached. */
void pmcs_cpu_identify(struct pmcs_cpu *cpu);
enum pmcs_reason pmcs_cpu_attach(struct pmcs_cpu *cpu);
void pmcs_cpu_detach(struct pmcs_cpu *cpu);
enum pmcs_reason pmcs_cpu_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event);
/* Runs just these events. */
void pmcs_cpu_switch(struct pmcs_cpu *cpu, u64 events);
/* Restarts the counters if something else has disturbed them. */
void pmcs_cpu_audit(struct pmcs_cpu *cpu);
/* Audits, and fills in every event's present total; also for a detached CPU. */
void pmcs_cpu_read(struct pmcs_cpu *cpu, u64 *counts);
/* Applies a rate that has been checked; also to a detached CPU. */
void pmcs_cpu_set_rate(struct pmcs_cpu *cpu, const struct pmcs_rate *rate);

#endif /* PMCS_CPU_H */
