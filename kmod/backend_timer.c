// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples from a high-resolution timer. Its one stream counts nanoseconds. */
#include <linux/hrtimer.h>
#include <asm/irq_regs.h>

#include "compat.h"
#include "sample.h"

#define TIMER_MODE HRTIMER_MODE_ABS_PINNED_HARD
#define MIN_PERIOD_NS (5 * NSEC_PER_USEC)

struct timer_cpu {
	struct hrtimer timer;
	struct pmcs_cpu *cpu;
};

static u64 timer_min_period(void)
{
	return MIN_PERIOD_NS;
}

static u64 timer_read(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	return ktime_get_ns() - stream->origin;
}

static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	cycles_t began = get_cycles();
	struct pmcs_cpu *cpu = container_of(timer, struct timer_cpu, timer)->cpu;
	struct pmcs_stream *stream = &cpu->streams[0];
	struct pt_regs *regs = get_irq_regs();

	WRITE_ONCE(stream->count, timer_read(cpu, stream));
	pmcs_sample_take(cpu, stream, regs);
	pmcs_sample_finish(cpu, regs, began);
	hrtimer_set_expires(timer, stream->origin + stream->due);
	return HRTIMER_RESTART;
}

static enum pmcs_reason timer_attach(struct pmcs_cpu *cpu)
{
	struct timer_cpu *state = cpu->private;

	state->cpu = cpu;
	hrtimer_setup(&state->timer, timer_expired, CLOCK_MONOTONIC, TIMER_MODE);
	return PMCS_REASON_NONE;
}

static u64 timer_run(struct pmcs_cpu *cpu, u64 events)
{
	struct pmcs_stream *stream = &cpu->streams[0];
	struct timer_cpu *state = cpu->private;

	if (stream->due != PMCS_NEVER)
		hrtimer_start(&state->timer, stream->origin + stream->due, TIMER_MODE);
	return events;
}

/* The callback runs on this CPU in a hard interrupt, so it cannot be running now. */
static u64 timer_halt(struct pmcs_cpu *cpu, u64 events)
{
	struct timer_cpu *state = cpu->private;

	hrtimer_cancel(&state->timer);
	cpu->streams[0].count = timer_read(cpu, &cpu->streams[0]);
	return 0;
}

const struct pmcs_backend pmcs_backend_timer = {
	.local = true,
	.counts_time = true,
	.private_size = sizeof(struct timer_cpu),
	.min_period = timer_min_period,
	.attach = timer_attach,
	.run = timer_run,
	.halt = timer_halt,
	.read = timer_read,
	.peek = timer_read,
};
