// SPDX-License-Identifier: GPL-2.0-or-later
/* Drives the backend on one CPU, and keeps the time of each stream. */
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/timekeeping.h>

#include "arch.h"
#include "cpu.h"

/* Above the longest walk of a stack, and far below what a preempted vCPU can lose. */
#define LONGEST_HANDLER_MS 5

/* The arguments and result of a function that may have to run on its CPU. */
struct call {
	struct pmcs_cpu *cpu;
	u64 events;
	u64 *counts;
	u32 *bad_event;
	const struct pmcs_rate *rate;
	enum pmcs_reason reason;
};

static enum pmcs_reason invoke(smp_call_func_t function, struct call call)
{
	if (call.cpu->plan->backend->local)
		smp_call_function_single(call.cpu->id, function, &call, true);
	else
		function(&call);
	return call.reason;
}

static u64 least_mean(const struct pmcs_plan *plan, const struct pmcs_event *event)
{
	return max_t(u64, plan->backend->min_period(),
		     event->flags & PMCS_EVENT_PRECISE ? PMCS_MIN_PRECISE_PERIOD : 0);
}

/* 0 if the mean must follow the event's rate. */
static u64 fixed_mean(const struct pmcs_plan *plan, const struct pmcs_event *event, u32 frequency,
		      u64 period)
{
	if (frequency && !plan->backend->counts_time)
		return 0;
	return max(frequency ? NSEC_PER_SEC / frequency : period, least_mean(plan, event));
}

static u64 user_tail(unsigned int id, u8 index)
{
	const struct pmcs_sample sample = {
		.cpu = id, .event = index, .mode = PMCS_MODE_USER, .context = PMCS_CONTEXT_TASK,
	};
	u64 tail;

	static_assert(PMCS_SAMPLE_TAIL + sizeof(tail) == sizeof(sample));
	memcpy(&tail, (const void *)&sample + PMCS_SAMPLE_TAIL, sizeof(tail));
	return tail;
}

static void init_stream(struct pmcs_cpu *cpu, u8 index)
{
	struct pmcs_stream *stream = &cpu->streams[index];
	const struct pmcs_plan *plan = cpu->plan;
	const struct pmcs_event *event = &plan->events[index];
	u64 mean = fixed_mean(plan, event, event->frequency, event->period);

	stream->index = index;
	stream->event = event;
	stream->user_tail = user_tail(cpu->id, index);
	stream->due = PMCS_NEVER;
	if (event->flags & PMCS_EVENT_COUNT_ONLY)
		return;
	if (mean)
		pmcs_period_init_fixed(&stream->period, mean, event->flags & PMCS_EVENT_EXACT_PERIOD);
	else
		pmcs_period_init_adaptive(&stream->period, event->frequency, least_mean(plan, event));
	stream->due = pmcs_period_draw(&stream->period);
}

struct pmcs_cpu *pmcs_cpu_create(unsigned int id, const struct pmcs_plan *plan,
				 wait_queue_head_t *readers)
{
	struct pmcs_cpu *cpu;
	size_t size = struct_size(cpu, streams, plan->event_count);
	unsigned int i;

	cpu = kvzalloc_node(size + plan->backend->private_size, GFP_KERNEL, cpu_to_node(id));
	if (!cpu)
		return NULL;
	if (pmcs_ring_init(&cpu->ring, id, plan->ring_bytes, plan->wakeup_bytes, readers)) {
		kvfree(cpu);
		return NULL;
	}
	cpu->id = id;
	cpu->longest_handler = LONGEST_HANDLER_MS * pmcs_arch_cycles_khz();
	cpu->plan = plan;
	cpu->with_sections = plan->with_values || plan->with_records;
	cpu->is_plain = !plan->selective && !cpu->with_sections;
	cpu->private = (void *)cpu + size;
	pmcs_throttle_init(&cpu->throttle);
	for (i = 0; i < plan->event_count; i++)
		init_stream(cpu, i);
	return cpu;
}

void pmcs_cpu_destroy(struct pmcs_cpu *cpu)
{
	pmcs_ring_destroy(&cpu->ring);
	kvfree(cpu);
}

static void identify(void *data)
{
	struct pmcs_cpu *cpu = data;

	cpu->core_type = pmcs_arch_core_type();
}

void pmcs_cpu_identify(struct pmcs_cpu *cpu)
{
	unsigned int i;

	smp_call_function_single(cpu->id, identify, cpu, true);
	cpu->unplugged = false;
	cpu->countable = 0;
	for (i = 0; i < cpu->plan->event_count; i++)
		if (cpu->plan->backend->counts_time ||
		    pmcs_cpu_encoding(cpu, i)->flags & PMCS_ENCODING_VALID)
			cpu->countable |= BIT_ULL(i);
}

enum pmcs_reason pmcs_cpu_open(struct pmcs_cpu *cpu, u32 *bad_event)
{
	const struct pmcs_backend *backend = cpu->plan->backend;

	return backend->open ? backend->open(cpu, bad_event) : PMCS_REASON_NONE;
}

void pmcs_cpu_close(struct pmcs_cpu *cpu)
{
	if (cpu->plan->backend->close)
		cpu->plan->backend->close(cpu);
}

static void attach(void *data)
{
	struct call *call = data;

	call->reason = call->cpu->plan->backend->attach(call->cpu);
}

enum pmcs_reason pmcs_cpu_attach(struct pmcs_cpu *cpu)
{
	enum pmcs_reason reason = PMCS_REASON_NONE;

	if (cpu->plan->backend->attach)
		reason = invoke(attach, (struct call){ .cpu = cpu });
	cpu->attached = !reason;
	return reason;
}

static void detach(void *data)
{
	struct call *call = data;

	call->cpu->plan->backend->detach(call->cpu);
}

void pmcs_cpu_detach(struct pmcs_cpu *cpu)
{
	pmcs_cpu_switch(cpu, 0);
	if (cpu->plan->backend->detach)
		invoke(detach, (struct call){ .cpu = cpu });
	cpu->attached = false;
}

static void fit(void *data)
{
	struct call *call = data;

	call->reason = call->cpu->plan->backend->fit(call->cpu, call->events, call->bad_event);
}

enum pmcs_reason pmcs_cpu_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event)
{
	if (!cpu->plan->backend->fit)
		return PMCS_REASON_NONE;
	return invoke(fit, (struct call){ .cpu = cpu, .events = events & cpu->countable,
					  .bad_event = bad_event });
}

/*
 * Nothing is known of the time since the counter was last sound, so that was not
 * active. What it had counted by then is set aside: no sample can stand for it now.
 */
static void write_off(struct pmcs_cpu *cpu, struct pmcs_stream *stream, u64 now)
{
	u64 from = clamp(stream->sound_at, stream->since, now);

	stream->active_ns -= now - from;
	stream->starved_ns += now - from;
	if (stream->due != PMCS_NEVER) {
		stream->discarded_weight += stream->count - stream->sampled_count;
		stream->sampled_count = stream->count;
		stream->due = stream->count + pmcs_period_draw(&stream->period);
	}
	if (cpu->disturbed_until != now) {
		cpu->disturbances++;
		cpu->disturbed_from = from;
		cpu->disturbed_until = now;
	}
	cpu->disturbed_from = min(cpu->disturbed_from, from);
}

static void halt_streams(struct pmcs_cpu *cpu, u64 events)
{
	u64 now, disturbed = events ? cpu->plan->backend->halt(cpu, events) : 0;
	unsigned int i;

	WRITE_ONCE(cpu->running, cpu->running & ~events);
	now = ktime_get_ns();
	pmcs_for_each_bit(i, events)
		cpu->streams[i].active_ns += now - cpu->streams[i].since;
	pmcs_for_each_bit(i, disturbed)
		write_off(cpu, &cpu->streams[i], now);
	pmcs_for_each_bit(i, cpu->starved)
		cpu->streams[i].starved_ns += now - cpu->streams[i].since;
	cpu->starved = 0;
}

static void run_streams(struct pmcs_cpu *cpu, u64 events)
{
	u64 counting, evicted, now = ktime_get_ns();
	unsigned int i;

	pmcs_for_each_bit(i, events) {
		cpu->streams[i].since = now;
		cpu->streams[i].origin = now - cpu->streams[i].active_ns;
	}

	/* Set first, for an overflow may come before run() returns. */
	WRITE_ONCE(cpu->running, cpu->running | events);
	counting = cpu->plan->backend->run(cpu, events);

	/* Streams that were left running may have lost their counters meanwhile. */
	evicted = cpu->running & ~events & ~counting;
	if (evicted)
		halt_streams(cpu, evicted);
	pmcs_for_each_bit(i, evicted)
		cpu->streams[i].since = ktime_get_ns();
	cpu->starved = (events | evicted) & ~counting;
	WRITE_ONCE(cpu->running, counting);
}

static void switch_streams(void *data)
{
	struct call *call = data;
	struct pmcs_cpu *cpu = call->cpu;
	u64 left_running = 0;

	/* A local switch is one interrupt long; otherwise, halting would miss events. */
	if (!cpu->plan->backend->local)
		left_running = call->events;
	halt_streams(cpu, cpu->running & ~left_running);
	if (call->events & ~cpu->running)
		run_streams(cpu, call->events & ~cpu->running);
}

void pmcs_cpu_switch(struct pmcs_cpu *cpu, u64 events)
{
	invoke(switch_streams, (struct call){ .cpu = cpu, .events = events & cpu->countable });
	if (!events)
		pmcs_throttle_rest(&cpu->throttle);
}

/* Halting decides whether the counters were disturbed, so a false alarm costs little. */
static void audit(void *data)
{
	struct pmcs_cpu *cpu = ((struct call *)data)->cpu;
	u64 now = ktime_get_ns();
	unsigned int i;

	if (cpu->plan->backend->looks_disturbed(cpu))
		switch_streams(&(struct call){ .cpu = cpu, .events = cpu->running | cpu->starved });
	pmcs_for_each_bit(i, cpu->running)
		WRITE_ONCE(cpu->streams[i].sound_at, now);
}

void pmcs_cpu_audit(struct pmcs_cpu *cpu)
{
	if (cpu->running)
		invoke(audit, (struct call){ .cpu = cpu });
}

static void read_running(void *data)
{
	struct call *call = data;
	struct pmcs_cpu *cpu = call->cpu;
	unsigned int i;

	if (cpu->plan->backend->looks_disturbed)
		audit(call);
	pmcs_for_each_bit(i, cpu->running)
		call->counts[i] = cpu->plan->backend->read(cpu, &cpu->streams[i]);
}

void pmcs_cpu_read(struct pmcs_cpu *cpu, u64 *counts)
{
	unsigned int i;

	for (i = 0; i < cpu->plan->event_count; i++)
		counts[i] = READ_ONCE(cpu->streams[i].count);
	if (cpu->running)
		invoke(read_running, (struct call){ .cpu = cpu, .counts = counts });
}

/*
 * For a halted stream. What is left of its period is scaled and not drawn anew, or else
 * frequent changes would put the next sample off for ever.
 */
static void retune(struct pmcs_cpu *cpu, const struct pmcs_rate *rate)
{
	struct pmcs_stream *stream = &cpu->streams[rate->event];
	u64 mean = fixed_mean(cpu->plan, stream->event, rate->frequency, rate->period);
	u64 old_mean = stream->period.mean;
	u64 left = clamp_t(s64, stream->due - stream->count, 0, 2 * old_mean);

	if (mean)
		pmcs_period_set_fixed(&stream->period, mean,
				      stream->event->flags & PMCS_EVENT_EXACT_PERIOD);
	else
		pmcs_period_set_frequency(&stream->period, rate->frequency, stream->active_ns,
					  stream->count);
	stream->due = stream->count + mul_u64_u64_div_u64(left, stream->period.mean, old_mean);
	if (cpu->attached && cpu->plan->backend->due_moved)
		cpu->plan->backend->due_moved(cpu, stream);
}

static void retune_running(void *data)
{
	struct call *call = data;
	struct pmcs_cpu *cpu = call->cpu;
	u64 wanted = cpu->running | cpu->starved;

	halt_streams(cpu, cpu->plan->backend->local ? cpu->running : BIT_ULL(call->rate->event));
	retune(cpu, call->rate);
	run_streams(cpu, wanted & ~cpu->running);
}

void pmcs_cpu_set_rate(struct pmcs_cpu *cpu, const struct pmcs_rate *rate)
{
	if (cpu->running & BIT_ULL(rate->event))
		invoke(retune_running, (struct call){ .cpu = cpu, .rate = rate });
	else
		retune(cpu, rate);
}
