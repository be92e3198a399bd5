// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hardirq.h>

#include "arch.h"
#include "frames.h"
#include "records.h"
#include "sample.h"
#include "walk.h"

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

void pmcs_sample_describe_place(struct pmcs_sample *sample, struct pt_regs *regs)
{
	enum pmcs_context context = interrupted_context();

	sample->context = context;
	if (was_in_guest(context)) {
		/* The interrupt forced an exit: these registers are KVM's own. */
		sample->mode = PMCS_MODE_GUEST;
		sample->pc = 0;
	} else {
		sample->mode = PMCS_MODE_KERNEL;
		sample->flags = (pmcs_arch_irqs_were_off(regs) ? PMCS_SAMPLE_IRQS_OFF : 0) |
				(preemption_was_off() ? PMCS_SAMPLE_PREEMPT_OFF : 0);
	}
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

static noinline void lose(struct pmcs_cpu *cpu, struct pmcs_stream *stream, enum pmcs_loss loss)
{
	pmcs_add(&stream->lost[loss], 1);
	pmcs_add(&stream->lost_weight, pmcs_sample_weight(stream));
	cpu->sequence++;
}

/*
 * Claims the most that the record could take. Slices are large, so they leave the
 * ring's last quarter to samples without one.
 */
static bool claim_sample(struct pmcs_ring *ring, const struct pmcs_stacks *stacks, u32 size,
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

/*
 * For a precise sample the driver passes a copy of the interrupt's registers, with the
 * sampled instruction and its mode put in. No stack can be walked from that mixture.
 */
static noinline struct pt_regs *registers_behind_precise(const struct pmcs_stacks *stacks,
							 const struct pt_regs *copy)
{
	struct pt_regs *regs = stacks->with_precise ? pmcs_arch_interrupted_registers() : NULL;

	return regs && regs->sp == copy->sp ? regs : NULL;
}

/* With the ring's lock held. Returns false if the ring is full. */
static bool write_sample(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs,
			 u64 now)
{
	u64 valued = cpu->plan->with_values ? READ_ONCE(cpu->running) : 0;
	u32 size = sizeof(struct pmcs_sample) + (valued ? values_size(valued) : 0);
	u32 flags = stream->event->flags;
	u32 room = size + (flags & PMCS_EVENT_RECORDS ? PMCS_RECORDS_ROOM : 0);
	struct pmcs_stacks *stacks = cpu->stacks;
	struct pt_regs *interrupted = regs;
	struct pmcs_sections sections = {};
	struct pmcs_sample *sample;
	struct pmcs_claim claim;

	if (unlikely(flags & PMCS_EVENT_PRECISE) && stacks) {
		interrupted = registers_behind_precise(stacks, regs);
		if (!interrupted)
			stacks = NULL;
	}
	if (!claim_sample(&cpu->ring, stacks, room, &claim, &sections.may_slice))
		return false;
	sample = claim.record;
	pmcs_sample_describe(sample, cpu, stream, regs, now, get_cycles());
	if (valued)
		write_values(cpu, stream, valued, (struct pmcs_values *)(sample + 1));
	sections.end = claim.record + size;
	if (likely(!(current->flags & PF_VCPU)) || !was_in_guest(interrupted_context())) {
		if (flags & PMCS_EVENT_RECORDS)
			sections.end = pmcs_records_write(stream, regs, sections.end);
		if (stacks) {
			sections.limit = sections.end + stacks->frames_room +
					 (sections.may_slice ? stacks->slice_room : 0);
			pmcs_walk_write(stacks, interrupted, &sections);
		}
	}
	size = sections.end - claim.record;
	sample->header.size = size;
	pmcs_ring_shrink(&cpu->ring, &claim, size);
	pmcs_ring_publish(&cpu->ring, &claim);
	return true;
}

/* Counters leave out an unwanted mode by themselves, but a timer and IBS tick in both. */
static noinline bool is_wanted(struct pmcs_cpu *cpu, struct pmcs_stream *stream,
			       struct pt_regs *regs)
{
	u32 flags = stream->event->flags;

	if ((cpu->plan->backend->counts_time || flags & PMCS_EVENT_PRECISE) && regs &&
	    !(flags & (user_mode(regs) ? PMCS_EVENT_USER : PMCS_EVENT_KERNEL)))
		return false;
	return pmcs_filter_accepts(&cpu->plan->filter, current);
}

static void store_wanted(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs,
			 u64 now)
{
	if (!cpu->with_sections && pmcs_sample_store_plain(cpu, stream, regs, now, get_cycles()))
		return;
	if (unlikely(!arch_spin_trylock(&cpu->ring.lock))) {
		lose(cpu, stream, PMCS_LOSS_RING_BUSY);
		return;
	}
	if (unlikely(!write_sample(cpu, stream, regs, now)))
		lose(cpu, stream, PMCS_LOSS_RING_FULL);
	arch_spin_unlock(&cpu->ring.lock);
}

void pmcs_sample_store(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs,
		       u64 now)
{
	if (cpu->plan->selective && !is_wanted(cpu, stream, regs)) {
		pmcs_add(&stream->filtered, 1);
		pmcs_add(&stream->filtered_weight, pmcs_sample_weight(stream));
	} else if (unlikely(!regs)) {
		lose(cpu, stream, PMCS_LOSS_NO_REGISTERS);
	} else {
		store_wanted(cpu, stream, regs, now);
	}
}

u64 pmcs_sample_charge_with_care(struct pmcs_cpu *cpu, struct pmcs_stream *stream, u64 now)
{
	bool overdrawn;
	u8 backoff;

	stream->paid_until = max(stream->paid_until, now) + PMCS_CHARGE_NS;
	overdrawn = stream->paid_until - now > PMCS_MAX_DEBT_NS;
	if (overdrawn || stream->backoff || cpu->throttle.spent >= PMCS_SAMPLES_PER_CHECK)
		pmcs_throttle_review(cpu, stream, overdrawn);
	backoff = READ_ONCE(stream->backoff);
	return backoff ? pmcs_period_draw_doubled(&stream->period, backoff) :
			 pmcs_period_draw(&stream->period);
}

u64 pmcs_sample_take(struct pmcs_cpu *cpu, struct pmcs_stream *stream, struct pt_regs *regs)
{
	u64 now;

	if (likely(regs))
		return pmcs_sample_take_inline(cpu, stream, regs, get_cycles());
	now = ktime_get_mono_fast_ns();
	stream->sound_at = now;
	pmcs_sample_store(cpu, stream, NULL, now);
	return pmcs_sample_schedule(cpu, stream, now);
}
