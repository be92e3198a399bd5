/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Bounds the time that a CPU spends on sampling. Each sample is charged a span of
 * time, and a stream whose charges run too far ahead of the clock is throttled.
 * The charge follows the measured cost, since a limit on the rate alone never
 * trips where interrupts are slow enough to fill the CPU below it (in a guest).
 */
#ifndef PMCS_THROTTLE_H
#define PMCS_THROTTLE_H

#include <linux/minmax.h>
#include <linux/time64.h>
#include <pmcsample/abi.h>

/* No stream gets more than this rate, however cheap its samples. */
#define PMCS_MIN_CHARGE_NS (NSEC_PER_SEC / PMCS_MAX_FREQUENCY)
#define PMCS_MAX_COST_NS (250 * NSEC_PER_USEC)
/* Entering and leaving an interrupt cannot be timed from within it. */
#define PMCS_UNSEEN_COST_RATIO 3
#if defined(CONFIG_KASAN) || defined(CONFIG_LOCKDEP)
/* These slow the kernel's side of an interrupt so much that a low bound lets it fill a CPU. */
#define PMCS_MAX_UNSEEN_COST_NS (PMCS_UNSEEN_COST_RATIO * PMCS_MAX_COST_NS)
#else
#define PMCS_MAX_UNSEEN_COST_NS (15 * NSEC_PER_USEC)
#endif
/* Sampling may take a quarter of a CPU. */
#define PMCS_CHARGE_PER_COST 4
#define PMCS_MAX_DEBT_NS (20 * NSEC_PER_MSEC)
#define PMCS_THROTTLE_PAUSE_MS 8
/* One sample in so many is timed. */
#define PMCS_TIMING_INTERVAL 16

/* One a CPU. */
struct pmcs_tariff {
	u64 charge_ns; /* for each sample */
	u64 timing_since; /* not 0 while an interrupt is being timed */
	u64 last_cost_ns;
	u32 countdown;
	u32 sharers; /* the sampled streams, which share that quarter evenly */
};

static inline void pmcs_tariff_reset(struct pmcs_tariff *tariff, u32 sharers)
{
	WRITE_ONCE(tariff->sharers, sharers);
	WRITE_ONCE(tariff->charge_ns, PMCS_MIN_CHARGE_NS);
}

static inline void pmcs_tariff_update(struct pmcs_tariff *tariff, u64 cost_ns)
{
	/* The lesser of two, so that an SMI or a preempted vCPU throttles nothing. */
	u64 cost = min3(cost_ns, tariff->last_cost_ns, (u64)PMCS_MAX_COST_NS);

	cost += min_t(u64, cost * PMCS_UNSEEN_COST_RATIO, PMCS_MAX_UNSEEN_COST_NS);
	tariff->last_cost_ns = cost_ns;
	tariff->charge_ns = max_t(u64, cost * PMCS_CHARGE_PER_COST * READ_ONCE(tariff->sharers),
				  PMCS_MIN_CHARGE_NS);
}

/* Charges one sample to an account. Returns whether it is overdrawn. */
static inline bool pmcs_tariff_charge(struct pmcs_tariff *tariff, u64 *paid_until, u64 now)
{
	if (unlikely(!(++tariff->countdown % PMCS_TIMING_INTERVAL)))
		tariff->timing_since = now;
	*paid_until = max(*paid_until, now) + tariff->charge_ns;
	return *paid_until - now > PMCS_MAX_DEBT_NS;
}

/*
 * Stacks differ too much in cost for one timing in many to bound it. So a costly
 * sample is timed by itself, and pays what the usual charge leaves uncovered. One
 * alone never overdraws the account, since an SMI may have lengthened it.
 */
static inline void pmcs_tariff_surcharge(const struct pmcs_tariff *tariff, u64 *paid_until, u64 now,
					 s64 cost_ns)
{
	s64 uncovered = cost_ns * PMCS_CHARGE_PER_COST * READ_ONCE(tariff->sharers) -
			tariff->charge_ns;

	*paid_until = max(*paid_until, now) + clamp_t(s64, uncovered, 0, PMCS_MAX_DEBT_NS / 2);
}

#endif /* PMCS_THROTTLE_H */
