// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hardirq.h>
#include <linux/sched.h>
#include <linux/timex.h>

#include "arch.h"
#include "records.h"
#include "sample.h"
#include "walk.h"

/* For counts that one interrupt writes while the control path reads them. */
static inline void add(u64 *total, u64 amount)
{
	WRITE_ONCE(*total, *total + amount);
}

/* Our own interrupt accounts for one level of the hardirq count, NMI or not. */
static inline enum pmcs_context interrupted_context(void)
{
	if (hardirq_count() > HARDIRQ_OFFSET)
		return PMCS_CONTEXT_HARDIRQ;
	if (in_serving_softirq())
		return PMCS_CONTEXT_SOFTIRQ;
	return is_idle_task(current) ? PMCS_CONTEXT_IDLE : PMCS_CONTEXT_TASK;
}

static inline bool preemption_was_off(void)
{
	/* The NMI core holds the RCU lock, which on some kernels disables preemption. */
	int ours = !IS_ENABLED(CONFIG_PREEMPT_RCU) && in_nmi();

	return IS_ENABLED(CONFIG_PREEMPT_COUNT) &&
	       (preempt_count() & (PREEMPT_MASK | SOFTIRQ_MASK)) > ours * PREEMPT_OFFSET;
}

static inline bool was_in_guest(enum pmcs_context context)
{
	return unlikely(current->flags & PF_VCPU) && context == PMCS_CONTEXT_TASK;
}

static __always_inline void describe_place(struct pmcs_sample *sample, struct pt_regs *regs)
{
	enum pmcs_context context = PMCS_CONTEXT_TASK;
	enum pmcs_mode mode = PMCS_MODE_USER;
	u64 pc = instruction_pointer(regs);
	u8 flags = 0;

	/* IBS goes on in a guest, and its driver takes a low address for user mode. */
	if (!user_mode(regs) || unlikely(current->flags & PF_VCPU)) {
		context = interrupted_context();
		if (was_in_guest(context)) {
			/* The interrupt forced an exit: these registers are KVM's own. */
			mode = PMCS_MODE_GUEST;
			pc = 0;
		} else {
			mode = PMCS_MODE_KERNEL;
			flags = (pmcs_arch_irqs_were_off(regs) ? PMCS_SAMPLE_IRQS_OFF : 0) |
				(preemption_was_off() ? PMCS_SAMPLE_PREEMPT_OFF : 0);
		}
	}
	sample->pc = pc;
	sample->mode = mode;
	sample->context = context;
	sample->flags = flags;
}

static inline u32 values_size(u64 events)
{
	return sizeof(struct pmcs_values) + hweight64(events) * sizeof(u64);
}

static noinline void write_values(struct pmcs_cpu *cpu, struct pmcs_stream *sampled, u64 events,
				  struct pmcs_values *section)
{
	u64 *value = (u64 *)(section + 1);
	unsigned int i;

	section->header =
		(struct pmcs_section){ .size = values_size(events), .type = PMCS_SECTION_VALUES };
	section->events = events;
	pmcs_for_each_bit(i, events) {
		struct pmcs_stream *stream = &cpu->streams[i];

		*value++ = stream == sampled ? stream->count :
					       cpu->plan->backend->peek(cpu, stream);
	}
}

static noinline void lose(struct pmcs_stream *stream, enum pmcs_loss loss, u64 weight)
{
	add(&stream->lost[loss], 1);
	add(&stream->lost_weight, weight);
}

/* Sets all but the record's size. */
static __always_inline void describe(struct pmcs_sample *sample, struct pmcs_cpu *cpu,
				     struct pmcs_stream *stream, struct pt_regs *regs, u64 now,
				     u64 weight)
{
	sample->header.type = PMCS_RECORD_SAMPLE;
	sample->header.sections = sizeof(*sample);
	sample->tsc = get_cycles();
	sample->time = now;
	sample->sequence = cpu->sequence;
	sample->weight = weight;
	sample->cgroup_id = cgroup_id(pmcs_current_cgroup());
	sample->pid = current->tgid;
	sample->tid = current->pid;
	sample->cpu = cpu->id;
	sample->event = stream->index;
	describe_place(sample, regs);
}

/*
 * Claims the most that the record could take. Slices are large, so they leave the
 * ring's last quarter to samples without one.
 */
static bool claim_long_sample(struct pmcs_ring *ring, const struct pmcs_stacks *stacks, u32 size,
			      struct pmcs_claim *claim, bool *may_slice)
{
	if (!stacks)
		return pmcs_ring_claim(ring, size, claim);
	size += stacks->frames_room;
	if (!stacks->slice_room || !pmcs_ring_claim(ring, size + stacks->slice_room, claim))
		return pmcs_ring_claim(ring, size, claim);
	*may_slice = claim->used - size - stacks->slice_room <= ring->bytes / 4 * 3;
	return true;
}

static noinline bool write_long_sample(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
				       struct pt_regs *regs, u64 now, u64 weight)
{
	u64 valued = cpu->plan->with_values ? READ_ONCE(cpu->running) : 0;
	u32 size = sizeof(struct pmcs_sample) + (valued ? values_size(valued) : 0);
	u32 flags = stream->event->flags;
	u32 room = size + (flags & PMCS_EVENT_RECORDS ? PMCS_RECORDS_ROOM : 0);
	struct pmcs_stacks *stacks = flags & PMCS_EVENT_PRECISE ? NULL : cpu->stacks;
	struct pmcs_sections sections = {};
	struct pmcs_sample *sample;
	struct pmcs_claim claim;

	if (!claim_long_sample(&cpu->ring, stacks, room, &claim, &sections.may_slice))
		return false;
	sample = claim.record;
	describe(sample, cpu, stream, regs, now, weight);
	if (valued)
		write_values(cpu, stream, valued, (struct pmcs_values *)(sample + 1));
	sections.end = claim.record + size;
	if (!was_in_guest(interrupted_context())) {
		if (flags & PMCS_EVENT_RECORDS)
			sections.end = pmcs_records_write(stream, regs, sections.end);
		if (stacks)
			pmcs_walk_write(stacks, regs, &sections);
	}
	size = sections.end - claim.record;
	sample->header.size = size;
	pmcs_ring_shrink(&cpu->ring, &claim, size);
	pmcs_ring_publish(&cpu->ring, &claim);
	return true;
}

/* With the ring's lock held. Returns false if the ring is full. */
static inline bool write_sample(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
				struct pt_regs *regs, u64 now, u64 weight)
{
	struct pmcs_sample *sample;
	struct pmcs_claim claim;

	if (unlikely(cpu->with_sections))
		return write_long_sample(cpu, stream, regs, now, weight);
	if (!pmcs_ring_claim(&cpu->ring, sizeof(*sample), &claim))
		return false;
	sample = claim.record;
	sample->header.size = sizeof(*sample);
	describe(sample, cpu, stream, regs, now, weight);
	pmcs_ring_publish(&cpu->ring, &claim);
	return true;
}

static inline void store(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs,
			 u64 now, u64 weight)
{
	if (unlikely(!regs)) {
		lose(stream, PMCS_LOSS_NO_REGISTERS, weight);
	} else if (unlikely(!arch_spin_trylock(&cpu->ring.lock))) {
		lose(stream, PMCS_LOSS_RING_BUSY, weight);
	} else {
		if (likely(write_sample(cpu, stream, regs, now, weight))) {
			add(&stream->stored, 1);
			add(&stream->stored_weight, weight);
		} else {
			lose(stream, PMCS_LOSS_RING_FULL, weight);
		}
		arch_spin_unlock(&cpu->ring.lock);
	}
	cpu->sequence++;
}

/* Counters leave out an unwanted mode by themselves, but a timer and IBS tick in both. */
static noinline bool is_wanted(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
			       struct pt_regs *regs)
{
	u32 flags = stream->event->flags;

	if ((cpu->plan->backend->counts_time || flags & PMCS_EVENT_PRECISE) && regs &&
	    !(flags & (user_mode(regs) ? PMCS_EVENT_USER : PMCS_EVENT_KERNEL)))
		return false;
	return pmcs_filter_accepts_current(&cpu->plan->filter);
}

static noinline u64 draw_under_review(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
				      bool overdrawn)
{
	u8 backoff;

	pmcs_throttle_review(cpu, stream, overdrawn);
	backoff = READ_ONCE(stream->backoff);
	return backoff ? pmcs_period_draw_doubled(&stream->period, backoff) :
			 pmcs_period_draw(&stream->period);
}

/* Charges a sample to the throttle, and draws the period to the next. */
static inline u64 charge_and_draw(struct pmcs_cpu *cpu, struct pmcs_stream *stream, u64 now)
{
	bool overdrawn;

	stream->recent_samples++;
	stream->paid_until = max(stream->paid_until, now) + PMCS_CHARGE_NS;
	overdrawn = stream->paid_until - now > PMCS_MAX_DEBT_NS;
	if (unlikely(++cpu->throttle.spent >= PMCS_SAMPLES_PER_CHECK || overdrawn ||
		     stream->backoff))
		return draw_under_review(cpu, stream, overdrawn);
	return pmcs_period_draw(&stream->period);
}

u64 pmcs_sample_take(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs)
{
	u64 now = ktime_get_mono_fast_ns();
	u64 weight = stream->count - stream->sampled_count;
	u64 period;

	stream->sampled_count = stream->count;
	stream->sound_at = now;
	if (likely(!cpu->plan->selective) || is_wanted(cpu, stream, regs)) {
		store(cpu, stream, regs, now, weight);
	} else {
		add(&stream->filtered, 1);
		add(&stream->filtered_weight, weight);
	}

	pmcs_period_observe(&stream->period, now - stream->origin, stream->count, stream->due);
	period = charge_and_draw(cpu, stream, now);
	/* Measuring from the last due keeps the mean free of skid, unless that is most of it. */
	stream->due += period;
	if (unlikely(stream->due < stream->count + period / 2))
		stream->due = stream->count + period;
	return period;
}
