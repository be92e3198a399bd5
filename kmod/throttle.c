// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What an interrupt costs cannot be known from within it: the CPU, a hypervisor and
 * other handlers all add to it. So the throttle watches ordinary code instead.
 *
 * Each sample is paid from a budget, which only a check that finds progress refills.
 * A check is a timer at a random moment. It looks whether the interrupted registers
 * have changed since the last sample. If they have not, and that sample has only just
 * ended, the moment fell into sampling. The busiest streams back off when that is so
 * for over a quarter of the checks, or when the budget runs out.
 */
#include <linux/jhash.h>
#include <linux/ktime.h>
#include <linux/random.h>
#include <asm/irq_regs.h>

#include "arch.h"
#include "compat.h"
#include "cpu.h"

#define BUDGET (8 * PMCS_SAMPLES_PER_CHECK)
/* Lent for each doubling, so that code which runs long with interrupts off is still sampled. */
#define LOAN 32
#define MAX_BACKOFF ilog2(PMCS_MAX_PERIOD)

/* A check that finds progress takes 1 off the score, so it climbs above a share of 1 in 4. */
#define HELD_UP_POINTS 3
#define SCORE_LIMIT 18
#define CALM_CHECKS 16

#define CHECK_MODE HRTIMER_MODE_ABS_PINNED_HARD
#define MIN_DELAY_NS (50 * NSEC_PER_USEC)
#define MAX_SPREAD_NS (8 * NSEC_PER_MSEC)
/* A delay is spread over the time of so many samples, to keep it out of step with them. */
#define SPREAD_SAMPLES 8
/* A timer takes longer to be served than the irq_work by which the return is timed. */
#define RETURN_SLACK 4
#define MAX_RETURN_NS NSEC_PER_MSEC

enum finding {
	PROGRESS,
	HELD_UP,
	UNCLEAR,
};

/* Without the pc, which precise samples replace. */
static u32 fingerprint(struct pt_regs *regs)
{
	return jhash2((const u32 *)regs, PMCS_ARCH_GENERAL_BYTES / sizeof(u32), regs->sp);
}

void pmcs_throttle_mark(struct pmcs_throttle *throttle, struct pt_regs *regs)
{
	throttle->marked_just_now = regs && !pmcs_arch_irqs_were_off(regs);
	if (!throttle->marked_just_now)
		return;
	throttle->mark = fingerprint(regs);
	throttle->marked_by_sample = true;
	throttle->marked_at = ktime_get_mono_fast_ns();
}

void pmcs_throttle_back_off(struct pmcs_stream *stream)
{
	u8 backoff = READ_ONCE(stream->backoff);

	if (!backoff) {
		stream->backoff_since = ktime_get_mono_fast_ns() - stream->origin;
		WRITE_ONCE(stream->throttles, stream->throttles + 1);
	}
	WRITE_ONCE(stream->backoff, min_t(u8, backoff + 1, MAX_BACKOFF));
}

/* If an NMI does this while a check does, one doubling may be lost, and comes again. */
static void back_off_busiest(struct pmcs_cpu *cpu)
{
	u64 running = READ_ONCE(cpu->running);
	unsigned int i;
	u32 most = 0;

	pmcs_for_each_bit(i, running)
		most = max(most, cpu->streams[i].recent_samples);
	pmcs_for_each_bit(i, running) {
		if (cpu->streams[i].recent_samples > most / 2)
			pmcs_throttle_back_off(&cpu->streams[i]);
		cpu->streams[i].recent_samples = 0;
	}
}

void pmcs_throttle_review(struct pmcs_cpu *cpu, struct pmcs_stream *stream, bool overdrawn)
{
	struct pmcs_throttle *throttle = &cpu->throttle;

	if (overdrawn)
		pmcs_throttle_back_off(stream);
	if (!(throttle->spent % PMCS_SAMPLES_PER_CHECK) || !READ_ONCE(throttle->checking)) {
		WRITE_ONCE(throttle->checking, true);
		irq_work_queue(&throttle->request);
	}
	if (throttle->spent >= BUDGET) {
		back_off_busiest(cpu);
		throttle->spent = BUDGET - LOAN;
	}
}

/* How soon after a sample's end a timer runs that had to wait for it, at most. */
static u64 return_slack(const struct pmcs_throttle *throttle)
{
	/* The lesser of two, since an SMI or a preempted vCPU may have lengthened one. */
	return RETURN_SLACK * min3(throttle->return_ns[0], throttle->return_ns[1], (u64)MAX_RETURN_NS);
}

/* The least delay keeps checks from filling the CPU themselves. */
static ktime_t draw_check_time(struct pmcs_throttle *throttle)
{
	return ktime_get_ns() + MIN_DELAY_NS + return_slack(throttle) +
	       pmcs_draw_below(&throttle->random, throttle->spread_ns);
}

static void start_check(struct irq_work *work)
{
	struct pmcs_throttle *throttle = container_of(work, struct pmcs_throttle, request);
	u64 marked_at = READ_ONCE(throttle->marked_at);
	u64 now = ktime_get_mono_fast_ns();
	u64 interval_ns = (now - throttle->requested_at) / PMCS_SAMPLES_PER_CHECK;

	if (READ_ONCE(throttle->marked_just_now)) {
		throttle->return_ns[1] = throttle->return_ns[0];
		throttle->return_ns[0] = now - marked_at;
	}
	throttle->requested_at = now;
	throttle->spread_ns = min_t(u64, SPREAD_SAMPLES * interval_ns + 1, MAX_SPREAD_NS);
	WRITE_ONCE(throttle->checking, true);
	hrtimer_start(&throttle->check, draw_check_time(throttle), CHECK_MODE);
}

static enum finding look(struct pmcs_cpu *cpu, u32 mark, u64 now)
{
	const struct pmcs_throttle *throttle = &cpu->throttle;
	u64 wanted_at = hrtimer_get_expires(&throttle->check);
	s64 since_mark = now - throttle->marked_at;
	s64 slack = return_slack(throttle);

	if (mark != throttle->mark)
		return PROGRESS;
	if (throttle->marked_by_sample && since_mark <= slack &&
	    wanted_at <= throttle->marked_at + slack / RETURN_SLACK) {
		/* After a vCPU has been preempted, both timers are due without either's fault. */
		if (cpu->plan->backend->counts_time && wanted_at + slack < cpu->streams[0].sound_at)
			return UNCLEAR;
		return HELD_UP;
	}
	/* Idling and some loops change no register. Then nothing held up a punctual timer. */
	return (s64)(now - wanted_at) < since_mark / 2 ? PROGRESS : UNCLEAR;
}

/* Adds up the time that streams are backed off for. Returns whether any still is. */
static bool tend_streams(struct pmcs_cpu *cpu, u64 now, bool relax)
{
	u64 running = READ_ONCE(cpu->running);
	bool any = false;
	unsigned int i;

	pmcs_for_each_bit(i, running) {
		struct pmcs_stream *stream = &cpu->streams[i];
		u8 backoff = READ_ONCE(stream->backoff);
		s64 elapsed;

		if (relax)
			stream->recent_samples /= 2;
		if (!backoff)
			continue;
		elapsed = max_t(s64, now - stream->origin - READ_ONCE(stream->backoff_since), 0);
		WRITE_ONCE(stream->backoff_since, stream->backoff_since + elapsed);
		WRITE_ONCE(stream->backoff_ns, stream->backoff_ns + elapsed);
		if (relax)
			WRITE_ONCE(stream->backoff, --backoff);
		any |= backoff;
	}
	return any;
}

/* Returns whether the CPU has been calm for long enough to try shorter periods. */
static bool keep_score(struct pmcs_cpu *cpu, enum finding finding)
{
	struct pmcs_throttle *throttle = &cpu->throttle;

	if (finding == HELD_UP) {
		throttle->calm_checks = 0;
		throttle->score += HELD_UP_POINTS;
		if (throttle->score >= SCORE_LIMIT) {
			throttle->score = 0;
			back_off_busiest(cpu);
		}
		return false;
	}
	throttle->spread_ns = min_t(u64, 2 * throttle->spread_ns, MAX_SPREAD_NS);
	if (finding == UNCLEAR)
		return false;
	WRITE_ONCE(throttle->spent, 0);
	if (throttle->score) {
		throttle->score--;
		return false;
	}
	return !(++throttle->calm_checks % CALM_CHECKS);
}

/* Checks go on while a stream is backed off, for it may have become too quiet to ask for one. */
static enum hrtimer_restart check_progress(struct hrtimer *timer)
{
	struct pmcs_cpu *cpu = container_of(timer, struct pmcs_cpu, throttle.check);
	struct pmcs_throttle *throttle = &cpu->throttle;
	u64 now = ktime_get_mono_fast_ns();
	struct pt_regs *regs = get_irq_regs();
	u32 mark = regs ? fingerprint(regs) : ~throttle->mark;
	enum finding finding = look(cpu, mark, now);

	throttle->mark = mark;
	throttle->marked_at = now;
	throttle->marked_by_sample = false;
	throttle->marked_just_now = false;
	if (!tend_streams(cpu, now, keep_score(cpu, finding)) && finding == PROGRESS &&
	    !throttle->score) {
		WRITE_ONCE(throttle->checking, false);
		return HRTIMER_NORESTART;
	}
	hrtimer_set_expires(timer, draw_check_time(throttle));
	return HRTIMER_RESTART;
}

void pmcs_throttle_init(struct pmcs_throttle *throttle)
{
	throttle->random = get_random_u64();
	throttle->request = IRQ_WORK_INIT_HARD(start_check);
	hrtimer_setup(&throttle->check, check_progress, CLOCK_MONOTONIC, CHECK_MODE);
}

void pmcs_throttle_rest(struct pmcs_throttle *throttle)
{
	irq_work_sync(&throttle->request);
	hrtimer_cancel(&throttle->check);
	throttle->checking = false;
	throttle->spent = 0;
}
