/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interrupt's walk through the frames of language runtimes. All of it is safe in an NMI. */
#ifndef PMCS_RUNTIMES_H
#define PMCS_RUNTIMES_H

#include <pmcsample/runtimes.h>

#include "reading.h"

#define PMCS_RUNTIME_ROOM \
	(sizeof(struct pmcs_runtime_frames) + \
	 PMCS_MAX_RUNTIME_FRAMES * sizeof(struct pmcs_runtime_frame))

/* One sample's. The frames lie in a ring, so no address or count is ever taken from them. */
struct pmcs_runtime_walk {
	const struct pmcs_runtime *runtime;
	struct pmcs_reading *reading;
	struct pmcs_runtime_frame *frames; /* room for the most, beyond all other sections */
	u32 count;
	u32 faults;
};

/* Whether the runtime walks the code at an address itself. */
bool pmcs_runtime_owns(const struct pmcs_runtime *runtime, u64 address);

/*
 * Walks from the registers for as long as it does, and adds at most `room` user frames. Returns
 * true if the registers are then those of native code, and false if the stack is cut.
 */
bool pmcs_runtime_walk_code(struct pmcs_runtime_walk *walk, struct pmcs_registers *user,
			    u64 **next_frame, u32 room);

/* Walks the frames that are not on the stack, writes the section at `to`, and returns its end. */
void *pmcs_runtime_write(struct pmcs_runtime_walk *walk, void *to);

#endif /* PMCS_RUNTIMES_H */
