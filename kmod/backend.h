/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A backend makes counters run, keeps each stream's count, and calls
 * pmcs_sample_take() when a stream falls due. The rest is common code.
 */
#ifndef PMCS_BACKEND_H
#define PMCS_BACKEND_H

#include <linux/types.h>
#include <pmcsample/abi.h>

struct pmcs_cpu;
struct pmcs_stream;

/*
 * The operations from acquire() to close() run under the session lock alone, and
 * the later ones but peek() under the control lock. Sets of events are bit masks of
 * their indices. Operations marked optional may be NULL.
 */
struct pmcs_backend {
	/*
	 * The operations from attach() on run on their CPU with interrupts off, and halt()
	 * always gets every running event. Otherwise they run anywhere and may sleep.
	 */
	bool local;
	/* Takes one event, which counts nanoseconds and has no encoding. */
	bool counts_time;
	/* Offers PMCS_EVENT_BRANCHES and PMCS_EVENT_PRECISE, and sets pmcs_stream.records. */
	bool has_records;
	/* Bytes to provide at pmcs_cpu.private. */
	size_t private_size;

	u64 (*min_period)(void);
	/* Optional: is a valid encoding one that we offer? */
	enum pmcs_reason (*check)(const struct pmcs_encoding *encoding);
	/* Optional: takes what is machine-wide, and proves that overflows arrive. */
	enum pmcs_reason (*acquire)(void);
	void (*release)(void);

	/* Optional: creates what a CPU needs for cpu->countable. The CPU may go offline. */
	enum pmcs_reason (*open)(struct pmcs_cpu *cpu, u32 *bad_event);
	/* Undoes as much of open() as has been done, on a detached CPU. */
	void (*close)(struct pmcs_cpu *cpu);

	/* Optional: readies a CPU that is open. It undoes its own work on failure. */
	enum pmcs_reason (*attach)(struct pmcs_cpu *cpu);
	/* Optional: undoes attach() on a halted CPU. */
	void (*detach)(struct pmcs_cpu *cpu);
	/* Optional: can these events count at once on this halted CPU? */
	enum pmcs_reason (*fit)(struct pmcs_cpu *cpu, u64 events, u32 *bad_event);
	/* Counts on towards each stream's due. Returns all the events that have a counter. */
	u64 (*run)(struct pmcs_cpu *cpu, u64 events);
	/*
	 * On return the streams' counts are final, and no interrupt touches them. Returns
	 * the events whose counters were disturbed; their counts are the last sound ones.
	 */
	u64 (*halt)(struct pmcs_cpu *cpu, u64 events);
	/* Optional: a halted stream of an attached CPU has been given another due. */
	void (*due_moved)(struct pmcs_cpu *cpu, struct pmcs_stream *stream);
	/* Optional: may a running counter have been disturbed? If not, notes its count. */
	bool (*looks_disturbed)(struct pmcs_cpu *cpu);
	/* A running stream's total now. */
	u64 (*read)(struct pmcs_cpu *cpu, struct pmcs_stream *stream);
	/* The same, from within pmcs_sample_take() for another stream. */
	u64 (*peek)(struct pmcs_cpu *cpu, struct pmcs_stream *stream);
};

extern const struct pmcs_backend pmcs_backend_msr;
extern const struct pmcs_backend pmcs_backend_kernel;
extern const struct pmcs_backend pmcs_backend_timer;

/* NULL if this build has no such backend. */
const struct pmcs_backend *pmcs_backend_find(u32 id);

static inline enum pmcs_reason pmcs_backend_acquire(const struct pmcs_backend *backend)
{
	return backend->acquire ? backend->acquire() : PMCS_REASON_NONE;
}

static inline void pmcs_backend_release(const struct pmcs_backend *backend)
{
	if (backend->release)
		backend->release();
}

#endif /* PMCS_BACKEND_H */
