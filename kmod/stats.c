// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "arch.h"
#include "argument.h"
#include "stats.h"

struct tally {
	u64 counts[PMCS_MAX_EVENTS]; /* of the CPU in hand */
	struct pmcs_event_stats events[];
};

static void add_samples(struct pmcs_event_stats *sum, const struct pmcs_stream *stream)
{
	unsigned int loss;

	sum->stored += READ_ONCE(stream->stored);
	for (loss = 0; loss < PMCS_MAX_LOSSES; loss++)
		sum->lost[loss] += READ_ONCE(stream->lost[loss]);
	sum->filtered += READ_ONCE(stream->filtered);
	sum->stored_weight += READ_ONCE(stream->stored_weight);
	sum->lost_weight += READ_ONCE(stream->lost_weight);
	sum->filtered_weight += READ_ONCE(stream->filtered_weight);
	sum->throttled_weight += stream->discarded_weight;
	sum->throttles += READ_ONCE(stream->throttles);
	sum->period = max(sum->period,
			  pmcs_period_doubled_mean(&stream->period, READ_ONCE(stream->backoff)));
}

/* Includes the spans that have not ended yet. */
static void add_times(struct pmcs_event_stats *sum, const struct pmcs_cpu *cpu,
		      const struct pmcs_stream *stream, u64 now)
{
	sum->active_ns += stream->active_ns;
	if (cpu->running & BIT_ULL(stream->index))
		sum->active_ns += now - stream->since;
	sum->starved_ns += stream->starved_ns;
	if (cpu->starved & BIT_ULL(stream->index))
		sum->starved_ns += now - stream->since;
	sum->backoff_ns += READ_ONCE(stream->backoff_ns);
}

static u64 handler_ns(const struct pmcs_cpu *cpu)
{
	u32 khz = pmcs_arch_cycles_khz();

	return khz ? mul_u64_u32_div(READ_ONCE(cpu->handler_cycles), NSEC_PER_MSEC, khz) : 0;
}

static void tally_cpu(struct pmcs_stats *stats, struct tally *tally, struct pmcs_cpu *cpu)
{
	unsigned int i;

	pmcs_cpu_read(cpu, tally->counts);
	stats->time = ktime_get_ns();
	for (i = 0; i < cpu->plan->event_count; i++) {
		tally->events[i].count += tally->counts[i];
		add_samples(&tally->events[i], &cpu->streams[i]);
		add_times(&tally->events[i], cpu, &cpu->streams[i], stats->time);
	}
	if (cpu->attached)
		stats->state |= PMCS_STATE_ONLINE;
	if (stats->cpu != PMCS_ALL_CPUS)
		stats->core_type = cpu->core_type;
	stats->reason = stats->reason ?: cpu->failure;
	stats->wakeups += READ_ONCE(cpu->ring.wakeups);
	stats->late_interrupts += READ_ONCE(cpu->late_interrupts);
	stats->handler_ns += handler_ns(cpu);
	stats->disturbances += cpu->disturbances;
	if (cpu->disturbed_until > stats->disturbed_until) {
		stats->disturbed_from = cpu->disturbed_from;
		stats->disturbed_until = cpu->disturbed_until;
	}
}

/* `taken` is derived here, so that it adds up even while interrupts move the parts. */
static void total_event(struct pmcs_stats *stats, struct pmcs_event_stats *event)
{
	unsigned int loss;

	event->taken = event->stored;
	for (loss = 0; loss < PMCS_MAX_LOSSES; loss++) {
		event->taken += event->lost[loss];
		stats->lost[loss] += event->lost[loss];
	}
	stats->stored += event->stored;
	stats->taken += event->taken;
	stats->overflows += event->taken + event->filtered;
}

static void collect(struct pmcs_session *session, struct pmcs_stats *stats, struct tally *tally)
{
	struct pmcs_cpu *cpu;
	unsigned int i;

	pmcs_control_lock();
	stats->state = session->started ? PMCS_STATE_STARTED : 0;
	stats->group = session->group;
	pmcs_for_each_cpu(cpu, session)
		if (stats->cpu == PMCS_ALL_CPUS || stats->cpu == cpu->id)
			tally_cpu(stats, tally, cpu);
	pmcs_control_unlock();
	for (i = 0; i < session->plan->event_count; i++)
		total_event(stats, &tally->events[i]);
}

static int write_events(const struct pmcs_stats *stats, const struct tally *tally)
{
	size_t known = min_t(size_t, stats->event_size, sizeof(tally->events[0]));
	char __user *to = u64_to_user_ptr(stats->events);
	unsigned int i;

	for (i = 0; i < stats->event_count; i++, to += stats->event_size)
		if (copy_to_user(to, &tally->events[i], known) ||
		    clear_user(to + known, stats->event_size - known))
			return -EFAULT;
	return 0;
}

int pmcs_stats_report(struct pmcs_session *session, void __user *argument)
{
	const size_t input_size = offsetof(struct pmcs_stats, state);
	unsigned int event_count = session->plan->event_count;
	struct pmcs_stats stats;
	struct tally *tally;
	int err = pmcs_argument_read(&stats, sizeof(stats), input_size, argument);

	if (err)
		return err;
	if (stats.events && (!stats.event_size || stats.event_size > PAGE_SIZE))
		return -EINVAL;
	if (stats.cpu != PMCS_ALL_CPUS && !pmcs_session_cpu(session, stats.cpu))
		return -ENXIO;
	tally = kvzalloc(struct_size(tally, events, event_count), GFP_KERNEL);
	if (!tally)
		return -ENOMEM;
	memset_startat(&stats, 0, state);
	stats.event_count = stats.events ? min(stats.event_count, event_count) : 0;
	collect(session, &stats, tally);
	err = write_events(&stats, tally);
	kvfree(tally);
	return err ?: pmcs_argument_write(argument, &stats);
}
