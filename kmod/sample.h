/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interrupt's side of sampling. All of it is safe in an NMI. */
#ifndef PMCS_SAMPLE_H
#define PMCS_SAMPLE_H

#include <linux/timekeeping.h>
#include <linux/timex.h>

#include "cpu.h"

/* To be called as early as possible in an interrupt. The clock's low half is enough. */
static inline u32 pmcs_sample_begin(void)
{
	return get_cycles();
}

/*
 * Records a sample of a stream whose count is up to date, and sets its next due.
 * Returns the period that it drew.
 */
u64 pmcs_sample_take(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs);

/* To be called as late as possible in an interrupt that has taken samples. */
static inline void pmcs_sample_finish(struct pmcs_cpu *cpu, struct pt_regs *regs, u32 began)
{
	u32 spent;

	if (unlikely(cpu->throttle.checking))
		pmcs_throttle_mark(&cpu->throttle, regs);
	spent = (u32)get_cycles() - began;
	WRITE_ONCE(cpu->handler_cycles, cpu->handler_cycles + min(spent, cpu->longest_handler));
}

#endif /* PMCS_SAMPLE_H */
