// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Samples through the kernel's own PMU driver, which shares the counters with perf
 * and the NMI watchdog. Events are pinned, so they count all the time or not at all.
 */
#include <linux/jiffies.h>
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
#define PROBE_TRIES 8
/* What perf leaves in hw.interrupts once it has throttled an event itself. */
#define PERF_THROTTLED (~0ULL)
/* cnt_ctl and rand_en. */
#define IBS_CONFIG_BITS (BIT_ULL(19) | BIT_ULL(57))

struct kernel_counter {
	struct perf_event *event;
	struct pmcs_cpu *cpu;
	struct pmcs_stream *stream;
	struct irq_work revival;
	u64 base; /* the stream's count less the event's */
	unsigned long jiffy; /* of the last overflow */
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

/*
 * Intel's driver restarts the counters before it unmasks their interrupt, and one
 * that overflows in between may never interrupt again.
 */
static bool has_stalled(struct kernel_counter *counter)
{
	kernel_peek(counter->cpu, counter->stream);
	return local64_read(&counter->event->hw.period_left) <= 0;
}

/*
 * Perf throttles an event by stopping it until the next tick, and what happens
 * meanwhile goes uncounted. The stream has backed off instead, so restart it now.
 * Perf changes this CPU's events only with interrupts off, as they are here.
 */
static void revive(struct irq_work *work)
{
	struct kernel_counter *counter = container_of(work, struct kernel_counter, revival);
	struct perf_event *event = counter->event;
	struct pmu *pmu = event->pmu;

	if (READ_ONCE(event->state) != PERF_EVENT_STATE_ACTIVE)
		return;
	if (READ_ONCE(event->hw.interrupts) != PERF_THROTTLED) {
		if (!has_stalled(counter))
			return;
		/* Its period was shorter than the handler, which is a flood. */
		pmcs_throttle_back_off(counter->stream);
	}
	pmu->pmu_disable(pmu);
	pmu->stop(event, PERF_EF_UPDATE);
	event->hw.interrupts = 0;
	local64_set(&event->hw.period_left, event->hw.sample_period);
	pmu->start(event, PERF_EF_RELOAD);
	pmu->pmu_enable(pmu);
}

/* Returns whether perf is stopping the event, for kernel.perf_event_max_sample_rate. */
static bool mind_perfs_limit(struct kernel_counter *counter, struct hw_perf_event *hw)
{
	unsigned long now = jiffies;
	bool first_in_jiffy = counter->jiffy != now;

	counter->jiffy = now;
	if (likely(hw->interrupts != PERF_THROTTLED)) {
		/* Perf counts interrupts from tick to tick, and a nohz_full CPU has none. */
		if (first_in_jiffy)
			hw->interrupts = 1;
		return false;
	}
	/* At its lowest the limit stops every overflow, and longer periods would not help. */
	if (!first_in_jiffy)
		pmcs_throttle_back_off(counter->stream);
	return true;
}

/*
 * The driver has reloaded the counter already, so the period set here is for the
 * overflow after next. Weights do not depend on that. perf_event_period() would
 * act at once, but sleeps.
 */
static void counter_overflowed(struct perf_event *event, struct perf_sample_data *data,
			       struct pt_regs *regs)
{
	cycles_t began = get_cycles();
	struct kernel_counter *counter = event->overflow_handler_context;
	struct pmcs_stream *stream = counter->stream;
	s64 left = local64_read(&event->hw.period_left);
	bool stopping = mind_perfs_limit(counter, &event->hw);

	/* PEBS resets its counter, and after a read just before that the driver sees a wrap. */
	if (unlikely(event->attr.precise_ip) &&
	    last_count(counter) - stream->sampled_count >= PEBS_COUNTER_RANGE)
		counter->base -= PEBS_COUNTER_RANGE;
	WRITE_ONCE(stream->count, last_count(counter));
	/* Perf decides when samples fall, and has taken the skid off the period now loaded. */
	stream->due = stream->count - max_t(s64, event->hw.last_period - left, 0);
	stream->records = data;
	event->hw.sample_period = pmcs_sample_take(counter->cpu, stream, regs);
	if (unlikely(stopping || (left < RISKY_PERIOD && !event->attr.exclude_kernel)))
		irq_work_queue(&counter->revival);
	pmcs_sample_finish(counter->cpu, regs, began);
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

/* Some drivers cannot count in guests, and refuse an event that does not leave them out. */
static struct perf_event *create_event(struct perf_event_attr *attr, unsigned int id,
				       perf_overflow_handler_t handler, void *context)
{
	struct perf_event *event = perf_event_create_kernel_counter(attr, id, NULL, handler, context);

	if (event != ERR_PTR(-EOPNOTSUPP) || attr->exclude_guest)
		return event;
	attr->exclude_guest = 1;
	return perf_event_create_kernel_counter(attr, id, NULL, handler, context);
}

/* Spins for a number of turns, not a time: a preempted vCPU counts no cycles. */
static enum pmcs_reason probe_cpu(unsigned int id)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = PROBE_PERIOD,
		.pinned = 1,
		.exclude_guest = 1,
	};
	struct perf_event *event;
	bool counting, overflowed = false;
	unsigned int spins;

	event = perf_event_create_kernel_counter(&attr, id, NULL, probe_overflowed, &overflowed);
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
	unsigned int id, tries = 0;
	enum pmcs_reason reason;

	/* The kernel's driver would take firmware's counters without asking. */
	if (pmcs_arch_firmware_counts())
		return PMCS_REASON_FIRMWARE;
	/* Hotplug would wait for a task that is tied to its CPU, and perf may wait for hotplug. */
	do {
		id = raw_smp_processor_id();
		reason = probe_cpu(id);
	} while (reason && id != raw_smp_processor_id() && ++tries < PROBE_TRIES);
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
		.exclude_guest = cpu->plan->host_only && !(encoding->flags & PMCS_ENCODING_IBS),
		.pinned = 1,
		.disabled = 1,
	};
	struct perf_event *event;

	counter->cpu = cpu;
	counter->stream = &cpu->streams[index];
	counter->base = counter->stream->count;
	counter->needs_period = true;
	counter->revival = IRQ_WORK_INIT_HARD(revive);
	/* Other drivers ignore the request, and would take ordinary samples. */
	if (flags & PMCS_EVENT_PRECISE && !IS_ENABLED(CONFIG_X86))
		return PMCS_REASON_UNSUPPORTED_EVENT;
	pmcs_records_request(&attr, flags, encoding);
	event = create_event(&attr, cpu->id, counter_overflowed, counter);
	if (IS_ERR(event))
		return reason_for(PTR_ERR(event), PMCS_REASON_UNSUPPORTED_EVENT);
	counter->event = event;
	return is_on_offer(event->pmu, encoding) ? PMCS_REASON_NONE : PMCS_REASON_BAD_ENCODING;
}

static enum pmcs_reason kernel_open(struct pmcs_cpu *cpu, u32 *bad_event)
{
	unsigned int i;

	pmcs_for_each_bit(i, cpu->countable) {
		enum pmcs_reason reason = open_counter(cpu, i);

		if (reason) {
			*bad_event = i;
			return reason;
		}
	}
	return PMCS_REASON_NONE;
}

static void kernel_close(struct pmcs_cpu *cpu)
{
	unsigned int i;

	for (i = 0; i < cpu->plan->event_count; i++) {
		struct kernel_counter *counter = counter_of(cpu, i);

		if (counter->event)
			perf_event_release_kernel(counter->event);
		counter->event = NULL;
	}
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

static void disable_counter(struct kernel_counter *counter)
{
	perf_event_disable(counter->event);
	irq_work_sync(&counter->revival);
}

/* Only a trial can tell, since other pinned events hold counters too. */
static enum pmcs_reason kernel_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event)
{
	u64 homeless = events & ~enable_counters(cpu, events);
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		struct kernel_counter *counter = counter_of(cpu, i);

		disable_counter(counter);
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

static u64 kernel_halt(struct pmcs_cpu *cpu, u64 events)
{
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		struct kernel_counter *counter = counter_of(cpu, i);

		disable_counter(counter);
		counter->stream->count = last_count(counter);
	}
	return 0;
}

static void kernel_due_moved(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	counter_of(cpu, stream->index)->needs_period = true;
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
	.open = kernel_open,
	.close = kernel_close,
	.fit = kernel_fit,
	.run = kernel_run,
	.halt = kernel_halt,
	.due_moved = kernel_due_moved,
	.read = kernel_total,
	.peek = kernel_peek,
};
