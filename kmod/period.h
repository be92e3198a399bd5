/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the distance to a stream's next sample. */
#ifndef PMCS_PERIOD_H
#define PMCS_PERIOD_H

#include <linux/math64.h>

/* Times here are the stream's own: the clock stands still while it is halted. */
struct pmcs_period {
	u64 mean;
	u64 shortest; /* periods are drawn from so many `lengths`, from this one up */
	u64 lengths;
	u64 random;

	/* The rest serves adaptation, which measures the rate over windows of samples. */
	u32 interval_ns; /* wanted between samples; 0 if the mean is fixed */
	u16 samples_left;
	bool settled;
	u64 window_deadline;
	u64 window_time;
	u64 window_count;
	u64 least;
	u64 peak; /* the largest mean of late */
};

void pmcs_period_init_fixed(struct pmcs_period *period, u64 mean, bool exact);
void pmcs_period_init_adaptive(struct pmcs_period *period, u32 frequency, u64 least);
void pmcs_period_adapt(struct pmcs_period *period, u64 time, u64 count, u64 due);
/* These two change the rate of a period that is in use. */
void pmcs_period_set_fixed(struct pmcs_period *period, u64 mean, bool exact);
void pmcs_period_set_frequency(struct pmcs_period *period, u32 frequency, u64 time, u64 count);
/* The mean, and a period drawn around it, after so many doublings. */
u64 pmcs_period_doubled_mean(const struct pmcs_period *period, u8 doublings);
u64 pmcs_period_draw_doubled(struct pmcs_period *period, u8 doublings);

static inline bool pmcs_period_adapts(const struct pmcs_period *period)
{
	return period->interval_ns;
}

/* If it adapts: at each sample, with the stream's total count and where the sample was due. */
static inline void pmcs_period_observe(struct pmcs_period *period, u64 time, u64 count, u64 due)
{
	if (unlikely(!--period->samples_left || time >= period->window_deadline))
		pmcs_period_adapt(period, time, count, due);
}

static inline u64 pmcs_draw_below(u64 *random, u64 limit)
{
	/* The factor is from Knuth's MMIX; the multiplication below uses the good, high bits. */
	*random = *random * 6364136223846793005ULL + 1;
	return mul_u64_u64_shr(*random, limit, 64);
}

static inline u64 pmcs_period_draw(struct pmcs_period *period)
{
	return period->shortest + pmcs_draw_below(&period->random, period->lengths);
}

#endif /* PMCS_PERIOD_H */
