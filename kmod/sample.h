/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The interrupt's side of sampling. All of it is safe in an NMI. The way of a plain
 * sample is here, so that a backend can inline it, and all else is in sample.c.
 */
#ifndef PMCS_SAMPLE_H
#define PMCS_SAMPLE_H

#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <linux/timex.h>

#include "cpu.h"

/* For a total that one interrupt writes while the control path reads it. */
static __always_inline void pmcs_add(u64 *total, u64 amount)
{
	/* This is one aligned store, and unlike WRITE_ONCE() it can be one instruction. */
	data_race(*total += amount);
}

/* Corrects the description of a sample that did not simply interrupt user mode. */
void pmcs_sample_describe_place(struct pmcs_sample *sample, struct pt_regs *regs);
/* Filters a sample, and then writes it with its sections or counts it as lost. */
void pmcs_sample_store(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs,
		       u64 now);
/* The rest of charging and drawing, for a stream that is in debt, backed off or due a check. */
u64 pmcs_sample_charge_with_care(struct pmcs_cpu *cpu, struct pmcs_stream *stream, u64 now);

/* The weight of the sample in hand. */
static __always_inline u64 pmcs_sample_weight(const struct pmcs_stream *stream)
{
	return stream->count - stream->sampled_count;
}

/* Describes a sample without sections, and counts it as stored. */
static __always_inline void pmcs_sample_describe(struct pmcs_sample *sample, struct pmcs_cpu *cpu,
						 struct pmcs_stream *stream, struct pt_regs *regs,
						 u64 now, cycles_t cycles)
{
	u64 weight = pmcs_sample_weight(stream);

	pmcs_add(&stream->stored, 1);
	pmcs_add(&stream->stored_weight, weight);
	sample->header = (struct pmcs_record){ sizeof(*sample), PMCS_RECORD_SAMPLE, sizeof(*sample) };
	sample->tsc = cycles;
	sample->time = now;
	sample->weight = weight;
	sample->sequence = cpu->sequence++;
	sample->pc = instruction_pointer(regs);
	sample->cgroup_id = cgroup_id(pmcs_task_cgroup(current));
	sample->pid = current->tgid;
	sample->tid = current->pid;
	memcpy((void *)sample + PMCS_SAMPLE_TAIL, &stream->user_tail, sizeof(stream->user_tail));
	/* IBS goes on in a guest, and its driver takes a low address for user mode. */
	if (unlikely(!user_mode(regs) || current->flags & PF_VCPU))
		pmcs_sample_describe_place(sample, regs);
}

/* For a wanted sample without sections. Does nothing and returns false unless that is simple. */
static __always_inline bool pmcs_sample_store_plain(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
						    struct pt_regs *regs, u64 now, cycles_t cycles)
{
	struct pmcs_ring *ring = &cpu->ring;

	if (unlikely(!arch_spin_trylock(&ring->lock)))
		return false;
	if (unlikely(!pmcs_ring_is_quiet(ring, sizeof(struct pmcs_sample)))) {
		arch_spin_unlock(&ring->lock);
		return false;
	}
	pmcs_sample_describe(pmcs_ring_next_record(ring), cpu, stream, regs, now, cycles);
	pmcs_ring_set_head(ring, ring->head + sizeof(struct pmcs_sample));
	arch_spin_unlock(&ring->lock);
	return true;
}

/* Charges a sample to the throttle, and draws the period to the next. */
static __always_inline u64 pmcs_sample_charge_and_draw(struct pmcs_cpu *cpu,
						       struct pmcs_stream *stream, u64 now)
{
	stream->recent_samples++;
	if (unlikely(++cpu->throttle.spent >= PMCS_SAMPLES_PER_CHECK || stream->paid_until > now ||
		     stream->backoff))
		return pmcs_sample_charge_with_care(cpu, stream, now);
	stream->paid_until = now + PMCS_CHARGE_NS;
	return pmcs_period_draw(&stream->period);
}

/* Sets a sampled stream's next due, and returns the period that it drew. */
static __always_inline u64 pmcs_sample_schedule(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
						u64 now)
{
	u64 period, due;

	if (pmcs_period_adapts(&stream->period))
		pmcs_period_observe(&stream->period, now - stream->origin, stream->count, stream->due);
	period = pmcs_sample_charge_and_draw(cpu, stream, now);
	/* Measuring from the last due keeps the mean free of skid, unless that is most of it. */
	due = stream->due + period;
	if (unlikely((s64)(due - stream->count) < (s64)(period / 2)))
		due = stream->count + period;
	stream->due = due;
	stream->sampled_count = stream->count;
	return period;
}

/*
 * Records a sample of a stream whose count is up to date, and sets its next due.
 * Returns the period that it drew. The registers may be NULL.
 */
u64 pmcs_sample_take(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs);

/* The same with registers, and a get_cycles() that no other sample has been given. */
static __always_inline u64 pmcs_sample_take_inline(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
						   struct pt_regs *regs, cycles_t cycles)
{
	u64 now = ktime_get_mono_fast_ns();

	stream->sound_at = now;
	if (unlikely(!cpu->is_plain) || !pmcs_sample_store_plain(cpu, stream, regs, now, cycles))
		pmcs_sample_store(cpu, stream, regs, now);
	return pmcs_sample_schedule(cpu, stream, now);
}

/*
 * To be called as late as possible in an interrupt that has taken samples, with the
 * get_cycles() of its beginning.
 */
static __always_inline void pmcs_sample_finish(struct pmcs_cpu *cpu, struct pt_regs *regs,
					       cycles_t began)
{
	if (unlikely(cpu->throttle.checking))
		pmcs_throttle_mark(&cpu->throttle, regs);
	pmcs_add(&cpu->handler_cycles, min_t(u32, get_cycles() - began, cpu->longest_handler));
}

#endif /* PMCS_SAMPLE_H */
