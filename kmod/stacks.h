/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's settings for call stacks, and the ioctls of <pmcsample/stacks.h>. */
#ifndef PMCS_STACKS_H
#define PMCS_STACKS_H

#include <linux/percpu.h>
#include <pmcsample/unwind_short.h>

#include "uploads.h"

/* Each is written by its CPU's interrupts: the counts atomically, the rules under the ring's lock. */
struct pmcs_stacks_cpu {
	u64 whole;
	u64 cut;
	u64 copied;
	struct pmcs_rule_cache *rules; /* with tables, on the session's CPUs */
};

/* Constant, but for the uploads. */
struct pmcs_stacks {
	bool uses_tables;
	bool with_top;
	bool with_runtimes;
	bool with_precise;
	u32 user_depth;
	u32 kernel_depth;
	u32 frames_room; /* the most that the lists of frames take in a record */
	u32 slice_room; /* the same for a slice; 0 if none is ever taken */
	u32 cycles_per_ms; /* of pmcs_arch_ordered_cycles() */
	struct pmcs_stacks_cpu __percpu *cpus;
	struct pmcs_uploads uploads;
};

/* Reads and answers the argument of SET_STACKS. Returns an ERR_PTR on failure. */
struct pmcs_stacks *pmcs_stacks_create(void __user *argument, const struct cpumask *cpus);

/* The most bytes that one sample takes in a ring, with these stacks. */
size_t pmcs_stacks_largest_sample(const struct pmcs_stacks *stacks);

/* The other ioctls. Stacks are NULL before SET_STACKS. ENOTTY if the request is not about them. */
long pmcs_stacks_ioctl(struct pmcs_stacks *stacks, unsigned int request, void __user *argument);

/* Accepts NULL. No interrupt may be left. */
void pmcs_stacks_destroy(struct pmcs_stacks *stacks);

#endif /* PMCS_STACKS_H */
