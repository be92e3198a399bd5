// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A sample weighs all that was counted since the one before. Where a program
 * changes phase, part of that belongs to the earlier phase; these errors cancel
 * only if the period is about the same on the way in and on the way out. So the
 * mean must not chase each phase: it rises quickly, to end a flood, and sinks
 * slowly.
 */
#include <linux/minmax.h>
#include <linux/random.h>
#include <linux/time64.h>
#include <pmcsample/abi.h>

#include "period.h"

/* The rate is unknown at first, and starting low costs only a few light samples. */
#define FIRST_MEAN 2048
#define FIRST_WINDOW_SAMPLES 4
#define WINDOW_SAMPLES 16
/* One short burst must not blind us to the many quiet milliseconds after it. */
#define MAX_GROWTH 8
#define MEAN_DECAY_MS 500
/* Skid is mostly the interrupt's own events, which must not be most of what is sampled. */
#define SKID_TO_FLOOR 16
#define MAX_SKID 4096
/* Keeps the end of an idle spell from starting a flood. */
#define PEAK_TO_FLOOR 64
#define PEAK_DECAY_MS 30000

static void set_mean(struct pmcs_period *period, u64 mean)
{
	WRITE_ONCE(period->mean, mean);
	/* A span of one whole period leaves no trace of where in a loop the last sample fell. */
	period->shortest = mean - mean / 2;
	period->lengths = mean | 1;
}

static void open_window(struct pmcs_period *period, u64 time, u64 count)
{
	period->samples_left = period->settled ? WINDOW_SAMPLES : FIRST_WINDOW_SAMPLES;
	period->window_deadline = time + (u64)period->samples_left * period->interval_ns;
	period->window_time = time;
	period->window_count = count;
}

void pmcs_period_set_fixed(struct pmcs_period *period, u64 mean, bool exact)
{
	set_mean(period, mean);
	if (exact) {
		period->shortest = mean;
		period->lengths = 1;
	}
}

void pmcs_period_init_fixed(struct pmcs_period *period, u64 mean, bool exact)
{
	period->random = get_random_u64();
	pmcs_period_set_fixed(period, mean, exact);
}

void pmcs_period_init_adaptive(struct pmcs_period *period, u32 frequency, u64 least)
{
	pmcs_period_init_fixed(period, max_t(u64, least, FIRST_MEAN), false);
	period->interval_ns = NSEC_PER_SEC / frequency;
	period->least = least;
	open_window(period, 0, 0);
}

/* Intervals differ by a factor of PMCS_MAX_FREQUENCY at most, so the quotient fits. */
static u64 rescale(const struct pmcs_period *period, u64 value, u32 interval_ns)
{
	return clamp_t(u64, mul_u64_u32_div(value, interval_ns, period->interval_ns), period->least,
		       PMCS_MAX_PERIOD);
}

void pmcs_period_set_frequency(struct pmcs_period *period, u32 frequency, u64 time, u64 count)
{
	u32 interval_ns = NSEC_PER_SEC / frequency;

	/* A client that keeps asking for the same must not keep the window from ending. */
	if (interval_ns == period->interval_ns)
		return;
	/* Until the first window has ended, the mean is a guess that suits any frequency. */
	if (period->peak) {
		set_mean(period, rescale(period, period->mean, interval_ns));
		period->peak = rescale(period, period->peak, interval_ns);
	}
	period->interval_ns = interval_ns;
	open_window(period, time, count);
}

/* Moves down towards the goal in proportion to the time passed, but at most half way. */
static u64 decay(u64 value, u64 goal, u64 elapsed_ns, u32 decay_ms)
{
	u64 decay_us = (u64)decay_ms * USEC_PER_MSEC;
	u64 elapsed_us = min(elapsed_ns / NSEC_PER_USEC, decay_us / 2);
	u64 fall = mul_u64_u64_div_u64(value - goal, elapsed_us, decay_us);

	return value > goal ? value - max(fall, 1ULL) : value;
}

/* The period that would have given the wanted frequency during the window. */
static u64 ideal_period(const struct pmcs_period *period, u64 counted, u64 elapsed_ns)
{
	/* Saturates first: a quotient of over 64 bits would trap. */
	if (counted / elapsed_ns >= PMCS_MAX_PERIOD / period->interval_ns)
		return PMCS_MAX_PERIOD;
	return mul_u64_u64_div_u64(counted, period->interval_ns, elapsed_ns);
}

void pmcs_period_adapt(struct pmcs_period *period, u64 time, u64 count, u64 due)
{
	u64 elapsed_ns = max_t(s64, time - period->window_time, 1);
	u64 ideal = ideal_period(period, count - period->window_count, elapsed_ns);
	u64 floor = max(period->least, min_t(u64, count - due, MAX_SKID) * SKID_TO_FLOOR);
	u64 mean = period->mean;

	if (ideal <= 2 * mean)
		period->settled = true;
	if (ideal < mean)
		mean = decay(mean, ideal, elapsed_ns, MEAN_DECAY_MS);
	else
		mean = min(ideal, mean * MAX_GROWTH);

	period->peak = max(mean, decay(period->peak, 0, elapsed_ns, PEAK_DECAY_MS));
	set_mean(period, max3(mean, period->peak / PEAK_TO_FLOOR, floor));
	open_window(period, time, count);
}

u64 pmcs_period_doubled_mean(const struct pmcs_period *period, u8 doublings)
{
	u64 mean = READ_ONCE(period->mean);

	return mean > PMCS_MAX_PERIOD >> doublings ? PMCS_MAX_PERIOD : mean << doublings;
}

/* Even an exact period is jittered then: the length that was asked for is lost anyway. */
u64 pmcs_period_draw_doubled(struct pmcs_period *period, u8 doublings)
{
	u64 mean = pmcs_period_doubled_mean(period, doublings);

	return mean - mean / 2 + pmcs_draw_below(&period->random, mean | 1);
}
