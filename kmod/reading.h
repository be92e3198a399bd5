/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the sampled process's memory, within a sample's budget of time. Safe in an NMI. */
#ifndef PMCS_READING_H
#define PMCS_READING_H

#include <linux/minmax.h>

#include "frames.h"

/* A program can make slow device memory its stack, so reading is timed. */
#define PMCS_MAX_READING_MS 4
/* No read counts for more than this part of that, since its vCPU may have been preempted. */
#define PMCS_FEWEST_SLOW_READS 8
#define PMCS_UNTIMED_READS 2

struct pmcs_reading {
	u32 reads;
	u64 cycles;
	u64 max_cycles;
};

static inline bool pmcs_has_time_left(const struct pmcs_reading *reading)
{
	return reading->cycles < reading->max_cycles;
}

static inline bool pmcs_read_user(struct pmcs_reading *reading, void *to, u64 address, u32 bytes)
{
	u64 started;
	bool worked;

	if (likely(++reading->reads <= PMCS_UNTIMED_READS))
		return pmcs_arch_copy_user(to, address, bytes);
	started = get_cycles();
	worked = pmcs_arch_copy_user(to, address, bytes);
	reading->cycles += min_t(u64, pmcs_arch_ordered_cycles() - started,
				 reading->max_cycles / PMCS_FEWEST_SLOW_READS);
	return worked;
}

#endif /* PMCS_READING_H */
