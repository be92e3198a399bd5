/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps sampling from filling a CPU. A throttled stream goes on counting and sampling,
 * at a longer period, so its weights stay right. throttle.c says when that happens.
 */
#ifndef PMCS_THROTTLE_H
#define PMCS_THROTTLE_H

#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <pmcsample/abi.h>

/* No stream gets more than PMCS_MAX_FREQUENCY for long, however cheap its samples. */
#define PMCS_CHARGE_NS (NSEC_PER_SEC / PMCS_MAX_FREQUENCY)
#define PMCS_MAX_DEBT_NS (20 * NSEC_PER_MSEC)
/* Progress is checked after so many samples. */
#define PMCS_SAMPLES_PER_CHECK 64

struct pmcs_cpu;
struct pmcs_stream;

/* One a CPU. Only that CPU's interrupts touch it, until pmcs_throttle_rest(). */
struct pmcs_throttle {
	u32 spent; /* samples since ordinary code was last seen to progress */
	bool checking;

	/* Ordinary code's registers when they were last seen, while checking. */
	u32 mark;
	u64 marked_at;
	bool marked_by_sample;
	bool marked_just_now; /* no sample has come since */

	u64 return_ns[2]; /* from a sample's end to the next interrupt, the last two times */
	u64 requested_at;
	u64 spread_ns; /* a check's delay is drawn from so wide a range */
	u64 random;
	u8 score;
	u8 calm_checks;
	struct irq_work request;
	struct hrtimer check;
};

void pmcs_throttle_init(struct pmcs_throttle *throttle);
/* Once the CPU's streams are all halted. It sleeps, and leaves nothing pending. */
void pmcs_throttle_rest(struct pmcs_throttle *throttle);

/* The rest are safe in an NMI, and act on the calling CPU. */

/* Doubles the stream's periods, until the CPU has been calm for a while. */
void pmcs_throttle_back_off(struct pmcs_stream *stream);
/* The rare part of charging a sample: for a stream that is backed off, or to be. */
void pmcs_throttle_review(struct pmcs_cpu *cpu, struct pmcs_stream *stream, bool overdrawn);
void pmcs_throttle_mark(struct pmcs_throttle *throttle, struct pt_regs *regs);

#endif /* PMCS_THROTTLE_H */
