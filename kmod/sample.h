/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interrupt's side of sampling. All of it is safe in an NMI. */
#ifndef PMCS_SAMPLE_H
#define PMCS_SAMPLE_H

#include <linux/timekeeping.h>

#include "cpu.h"

/*
 * Records a sample of a stream whose count is up to date, and sets its next due.
 * Returns the period that it drew, or 0 if it has throttled the stream.
 */
u64 pmcs_sample_take(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs);

/* Lets the stream only count, until the next pmcs_cpu_switch(). */
void pmcs_sample_throttle(struct pmcs_cpu *cpu, struct pmcs_stream *stream);

/* To be called as late as possible in an interrupt that may have taken samples. */
static inline void pmcs_sample_finish(struct pmcs_cpu *cpu)
{
	struct pmcs_tariff *tariff = &cpu->tariff;

	if (unlikely(tariff->timing_since)) {
		pmcs_tariff_update(tariff, ktime_get_mono_fast_ns() - tariff->timing_since);
		tariff->timing_since = 0;
	}
}

#endif /* PMCS_SAMPLE_H */
