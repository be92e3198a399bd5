// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Samples through the kernel's own PMU driver, which shares the counters with perf
 * and the NMI watchdog. Events are pinned, so they count all the time or not at all.
 */
#include <linux/perf_event.h>

#include "arch.h"
#include "records.h"
#include "sample.h"

/* Jitter never makes it 1, which for branches Intel's driver takes as a request to trace. */
#define MIN_PERIOD 3
#define PEBS_COUNTER_RANGE BIT_ULL(48)
/* So few kernel-mode events can pass before the driver has left its handler. */
#define RISKY_PERIOD 512
#define PROBE_PERIOD 100000
#define PROBE_SPINS 8000000
/* What perf leaves in hw.interrupts once it has throttled an event itself. */
#define PERF_THROTTLED (~0ULL)
/* cnt_ctl and rand_en. */
#define IBS_CONFIG_BITS (BIT_ULL(19) | BIT_ULL(57))

struct kernel_counter {
	struct perf_event *event;
	struct pmcs_cpu *cpu;
	struct pmcs_stream *stream;
	struct irq_work stall_check;
	u64 base; /* the stream's count less the event's */
	bool needs_period; /* perf's remaining count does not lead to the stream's due */
};

static struct kernel_counter *counter_of(struct pmcs_cpu *cpu, unsigned int index)
{
	return (struct kernel_counter *)cpu->private + index;
}

static u64 last_count(const struct kernel_counter *counter)
{
	return counter->base + local64_read(&counter->event->count);
}

/* The kernel does not export its NMI-safe read, but a driver's read() is safe on its CPU. */
static u64 kernel_peek(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	struct kernel_counter *counter = counter_of(cpu, stream->index);
	struct perf_event *event = counter->event;

	if (READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE &&
	    !(event->hw.state & PERF_HES_STOPPED))
		event->pmu->read(event);
	return last_count(counter);
}

static void silence(struct kernel_counter *counter)
{
	WRITE_ONCE(counter->needs_period, true);
	barrier();
	counter->event->hw.sample_period = PMCS_MAX_PERIOD;
}

/*
 * Intel's driver restarts the counters before it unmasks their interrupt, and one
 * that overflows in between may never interrupt again. Its period was shorter than
 * the handler, which is a flood: throttling says so, and later reloads it.
 */
static void check_for_stall(struct irq_work *work)
{
	struct kernel_counter *counter = container_of(work, struct kernel_counter, stall_check);

	if (READ_ONCE(counter->event->state) != PERF_EVENT_STATE_ACTIVE)
		return;
	kernel_peek(counter->cpu, counter->stream);
	if (local64_read(&counter->event->hw.period_left) > 0)
		return;
	/* From here on the NMI leaves the stream alone, so the test is not overtaken. */
	silence(counter);
	if (!READ_ONCE(counter->stream->throttled_since))
		pmcs_sample_throttle(counter->cpu, counter->stream);
}

/*
 * The driver has reloaded the counter already, so the period set here is for the
 * overflow after next. Weights do not depend on that. perf_event_period() would
 * act at once, but sleeps.
 */
static void counter_overflowed(struct perf_event *event, struct perf_sample_data *data,
			       struct pt_regs *regs)
{
	struct kernel_counter *counter = event->overflow_handler_context;
	struct pmcs_stream *stream = counter->stream;
	s64 left = local64_read(&event->hw.period_left);
	u64 period;

	if (unlikely(counter->needs_period))
		return;
	/* PEBS resets its counter, and after a read just before that the driver sees a wrap. */
	if (unlikely(event->attr.precise_ip) &&
	    last_count(counter) - stream->sampled_count >= PEBS_COUNTER_RANGE)
		counter->base -= PEBS_COUNTER_RANGE;
	WRITE_ONCE(stream->count, last_count(counter));
	/* Perf decides when samples fall, and has taken the skid off the period now loaded. */
	stream->due = stream->count - max_t(s64, event->hw.last_period - left, 0);
	stream->records = data;
	period = pmcs_sample_take(counter->cpu, stream, regs);
	/* Joining in perf's throttling is the only way to learn how long it lasts. */
	if (unlikely(event->hw.interrupts == PERF_THROTTLED) && period) {
		pmcs_sample_throttle(counter->cpu, stream);
		period = 0;
	}
	if (likely(period))
		event->hw.sample_period = period;
	else
		silence(counter);
	if (unlikely(left < RISKY_PERIOD) && !event->attr.exclude_kernel)
		irq_work_queue(&counter->stall_check);
	pmcs_sample_finish(counter->cpu);
}

static u64 kernel_min_period(void)
{
	return MIN_PERIOD;
}

static enum pmcs_reason kernel_check(const struct pmcs_encoding *encoding)
{
	if (encoding->flags & PMCS_ENCODING_IBS)
		return encoding->perf_type < PERF_TYPE_MAX || encoding->config & ~IBS_CONFIG_BITS ?
			       PMCS_REASON_BAD_ENCODING :
			       PMCS_REASON_NONE;
	switch (encoding->perf_type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
		return PMCS_REASON_NONE;
	case PERF_TYPE_SOFTWARE:
	case PERF_TYPE_TRACEPOINT:
	case PERF_TYPE_BREAKPOINT:
		return PMCS_REASON_BAD_ENCODING;
	default:
		return encoding->config & ~pmcs_arch_select_mask() ? PMCS_REASON_BAD_ENCODING :
								     PMCS_REASON_NONE;
	}
}

static enum pmcs_reason reason_for(long err, enum pmcs_reason otherwise)
{
	if (err == -EBUSY)
		return PMCS_REASON_COUNTERS_BUSY;
	return err == -ENOMEM ? PMCS_REASON_NO_MEMORY : otherwise;
}

static void probe_overflowed(struct perf_event *event, struct perf_sample_data *data,
			     struct pt_regs *regs)
{
	event->hw.sample_period = PMCS_MAX_PERIOD;
	WRITE_ONCE(*(bool *)event->overflow_handler_context, true);
}

/* Spins for a number of turns, not a time: a preempted vCPU counts no cycles. */
static enum pmcs_reason probe_this_cpu(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = PROBE_PERIOD,
		.pinned = 1,
	};
	struct perf_event *event;
	bool counting, overflowed = false;
	unsigned int spins;

	event = perf_event_create_kernel_counter(&attr, smp_processor_id(), NULL, probe_overflowed,
						 &overflowed);
	if (IS_ERR(event))
		return reason_for(PTR_ERR(event), PMCS_REASON_NO_PMU);
	counting = READ_ONCE(event->state) >= PERF_EVENT_STATE_INACTIVE;
	for (spins = 0; counting && spins < PROBE_SPINS && !READ_ONCE(overflowed); spins++)
		barrier();
	perf_event_release_kernel(event);
	if (!counting)
		return PMCS_REASON_COUNTERS_BUSY;
	return overflowed ? PMCS_REASON_NONE : PMCS_REASON_NO_OVERFLOW;
}

static enum pmcs_reason kernel_acquire(void)
{
	enum pmcs_reason reason;

	/* The kernel's driver would take firmware's counters without asking. */
	if (pmcs_arch_firmware_counts())
		return PMCS_REASON_FIRMWARE;
	migrate_disable();
	reason = probe_this_cpu();
	migrate_enable();
	return reason;
}

/* Only these PMUs' events can be read from an interrupt, as kernel_peek() does. */
static bool is_on_offer(const struct pmu *pmu, const struct pmcs_encoding *encoding)
{
	bool ibs = pmu->name && str_has_prefix(pmu->name, "ibs_");

	if (encoding->flags & PMCS_ENCODING_IBS)
		return ibs;
	return !ibs && pmu->task_ctx_nr == perf_hw_context &&
	       !(pmu->capabilities & PERF_PMU_CAP_EXCLUSIVE);
}

static enum pmcs_reason open_counter(struct pmcs_cpu *cpu, unsigned int index)
{
	const struct pmcs_encoding *encoding = pmcs_cpu_encoding(cpu, index);
	struct kernel_counter *counter = counter_of(cpu, index);
	u32 flags = cpu->plan->events[index].flags;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = encoding->perf_type,
		.config = encoding->config,
		.sample_period = flags & PMCS_EVENT_COUNT_ONLY ? 0 : PMCS_MAX_PERIOD,
		.exclude_user = !(flags & PMCS_EVENT_USER),
		.exclude_kernel = !(flags & PMCS_EVENT_KERNEL),
		.pinned = 1,
		.disabled = 1,
	};
	struct perf_event *event;

	counter->cpu = cpu;
	counter->stream = &cpu->streams[index];
	counter->base = counter->stream->count;
	counter->needs_period = true;
	counter->stall_check = IRQ_WORK_INIT_HARD(check_for_stall);
	/* Other drivers ignore the request, and would take ordinary samples. */
	if (flags & PMCS_EVENT_PRECISE && !IS_ENABLED(CONFIG_X86))
		return PMCS_REASON_UNSUPPORTED_EVENT;
	pmcs_records_request(&attr, flags, encoding);
	event = perf_event_create_kernel_counter(&attr, cpu->id, NULL, counter_overflowed, counter);
	if (IS_ERR(event))
		return reason_for(PTR_ERR(event), PMCS_REASON_UNSUPPORTED_EVENT);
	counter->event = event;
	return is_on_offer(event->pmu, encoding) ? PMCS_REASON_NONE : PMCS_REASON_BAD_ENCODING;
}

static void kernel_detach(struct pmcs_cpu *cpu)
{
	unsigned int i;

	pmcs_for_each_bit(i, cpu->countable) {
		struct kernel_counter *counter = counter_of(cpu, i);

		if (!counter->event)
			continue;
		irq_work_sync(&counter->stall_check);
		perf_event_release_kernel(counter->event);
		counter->event = NULL;
	}
}

static enum pmcs_reason kernel_attach(struct pmcs_cpu *cpu, u32 *bad_event)
{
	unsigned int i;

	pmcs_for_each_bit(i, cpu->countable) {
		enum pmcs_reason reason = open_counter(cpu, i);

		if (reason) {
			*bad_event = i;
			kernel_detach(cpu);
			return reason;
		}
	}
	return PMCS_REASON_NONE;
}

/* Returns the events that got a counter. Perf has turned the others off again. */
static u64 enable_counters(struct pmcs_cpu *cpu, u64 events)
{
	unsigned int i;
	u64 counting = 0;

	pmcs_for_each_bit(i, events)
		perf_event_enable(counter_of(cpu, i)->event);
	/* A pinned event is INACTIVE only for the moment that perf reshuffles counters. */
	pmcs_for_each_bit(i, events)
		if (READ_ONCE(counter_of(cpu, i)->event->state) >= PERF_EVENT_STATE_INACTIVE)
			counting |= BIT_ULL(i);
	return counting;
}

/* Only a trial can tell, since other pinned events hold counters too. */
static enum pmcs_reason kernel_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event)
{
	u64 homeless = events & ~enable_counters(cpu, events);
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		struct kernel_counter *counter = counter_of(cpu, i);

		perf_event_disable(counter->event);
		counter->base = counter->stream->count - local64_read(&counter->event->count);
	}
	if (!homeless)
		return PMCS_REASON_NONE;
	*bad_event = __ffs64(homeless);
	return PMCS_REASON_NO_COUNTER;
}

/* A disabled event keeps its remaining count, so most runs need no new period. */
static u64 kernel_run(struct pmcs_cpu *cpu, u64 events)
{
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		struct kernel_counter *counter = counter_of(cpu, i);
		struct pmcs_stream *stream = counter->stream;
		s64 least = stream->event->flags & PMCS_EVENT_PRECISE ? PMCS_MIN_PRECISE_PERIOD :
									MIN_PERIOD;

		if (!counter->needs_period || stream->due == PMCS_NEVER)
			continue;
		/* The event is disabled, so the driver leaves these fields alone. */
		local64_set(&counter->event->hw.period_left,
			    max_t(s64, stream->due - stream->count, least));
		counter->event->hw.sample_period = pmcs_period_draw(&stream->period);
		counter->needs_period = false;
	}
	/* All of them: an event that finds no counter makes perf turn off the younger ones. */
	return enable_counters(cpu, cpu->running);
}

static void kernel_halt(struct pmcs_cpu *cpu, u64 events)
{
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		struct kernel_counter *counter = counter_of(cpu, i);

		perf_event_disable(counter->event);
		counter->stream->count = last_count(counter);
	}
}

static u64 kernel_total(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	struct kernel_counter *counter = counter_of(cpu, stream->index);
	u64 enabled, running;

	return counter->base + perf_event_read_value(counter->event, &enabled, &running);
}

const struct pmcs_backend pmcs_backend_kernel = {
	.has_records = true,
	.private_size = PMCS_MAX_EVENTS * sizeof(struct kernel_counter),
	.min_period = kernel_min_period,
	.check = kernel_check,
	.acquire = kernel_acquire,
	.attach = kernel_attach,
	.detach = kernel_detach,
	.fit = kernel_fit,
	.run = kernel_run,
	.halt = kernel_halt,
	.read = kernel_total,
	.peek = kernel_peek,
};
