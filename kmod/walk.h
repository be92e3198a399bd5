/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interrupt's side of call stacks. All of it is safe in an NMI. */
#ifndef PMCS_WALK_H
#define PMCS_WALK_H

#include <asm/ptrace.h>

#include "stacks.h"

/* A sample's stack sections as they are written. They lie in a ring, so are never trusted. */
struct pmcs_sections {
	void *end; /* with frames_room beyond it at first, and slice_room too if may_slice */
	void *limit; /* the end of that room */
	bool may_slice;
	struct pmcs_rule_cache *rules; /* NULL with the ring's lock held, for the CPU's own */
};

/* Writes the stacks of the current task, which was not running a guest. */
void pmcs_walk_write(struct pmcs_stacks *stacks, struct pt_regs *regs,
		     struct pmcs_sections *sections);
/* The same for the kernel's frames alone, which takes no settings. */
void pmcs_walk_write_kernel(u32 depth, struct pt_regs *regs, struct pmcs_sections *sections);

#endif /* PMCS_WALK_H */
