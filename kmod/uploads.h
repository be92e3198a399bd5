/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The unwind tables, address ranges and runtimes that a client has uploaded.
 *
 * Interrupts read them with no lock: RCU counts every NMI and hard interrupt as a
 * reader. Nothing that they can see is ever changed. A process is replaced whole,
 * and only then does the old one let go of its tables, so the grace period of
 * anything freed begins after the last path to it has gone.
 */
#ifndef PMCS_UPLOADS_H
#define PMCS_UPLOADS_H

#include <linux/llist.h>
#include <linux/mm_types.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/xarray.h>
#include <pmcsample/runtimes.h>
#include <pmcsample/unwind_table.h>

struct pmcs_table {
	struct llist_node retired; /* must be first */
	u64 footprint;
	u64 users; /* its ID and each range; under the lock */
	struct pmcs_unwind_header header; /* validated; the rest follows */
};

struct pmcs_code {
	u64 start;
	u64 end;
	u64 file_offset;
	struct pmcs_table *table; /* NULL for frame pointers */
};

struct pmcs_process {
	struct llist_node retired; /* must be first */
	struct pmcs_process_key key;
	u64 serial; /* of this upload: unlike its address or generation, never another's */
	u32 generation;
	u32 count;
	struct pmcs_code code[]; /* ascending */
};

struct pmcs_held_runtime {
	struct llist_node retired; /* must be first */
	struct pmcs_runtime runtime;
};

struct pmcs_uploads {
	struct xarray processes; /* by tgid; interrupts look only at these and the next */
	struct xarray runtimes; /* by the start of the stack */
	u64 limit;
	/* Guards all writes. It is held while reading user memory, and nests in no other lock. */
	struct mutex lock;
	struct xarray tables; /* by ID */
	u64 last_serial;
	u64 bytes;
	u64 table_bytes;
	struct llist_head retired; /* out of reach, but perhaps still being read */
	u64 retired_bytes;
	u32 table_count;
	u32 process_count;
	u32 runtime_count;
};

void pmcs_uploads_init(struct pmcs_uploads *uploads, u64 limit);
/* No call and no interrupt may be left. */
void pmcs_uploads_destroy(struct pmcs_uploads *uploads);

/* Serves the ioctls that add and drop. */
int pmcs_uploads_change(struct pmcs_uploads *uploads, unsigned int request, void __user *argument);
int pmcs_uploads_count(struct pmcs_uploads *uploads, struct pmcs_stack_stats *stats);

/* For interrupts; the result lasts until they return. */
static inline const struct pmcs_process *pmcs_uploads_find(struct pmcs_uploads *uploads, u32 tgid,
							   struct pmcs_process_key key)
{
	const struct pmcs_process *process = xa_load(&uploads->processes, tgid);

	if (!process || process->key.start_time != key.start_time ||
	    process->key.exec_id != key.exec_id)
		return NULL;
	return process;
}

/* Likewise, for the current task, which has an mm. */
static inline const struct pmcs_runtime *pmcs_uploads_find_runtime(struct pmcs_uploads *uploads)
{
	const struct pmcs_held_runtime *held;

	if (likely(!READ_ONCE(uploads->runtime_count)))
		return NULL;
	held = xa_load(&uploads->runtimes, READ_ONCE(current->mm->start_stack));
	return held ? &held->runtime : NULL;
}

#endif /* PMCS_UPLOADS_H */
