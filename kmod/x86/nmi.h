/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The overflow NMI of the msr backend, and the state that it works on. */
#ifndef PMCS_X86_NMI_H
#define PMCS_X86_NMI_H

#include "cpu.h"
#include "debt.h"
#include "pmu.h"

/* So far from its overflow that a zeroed counter, if believed, would add minutes of events. */
#define PMCS_FAR BIT_ULL(36)

/* A counter that is serving a stream. */
struct pmcs_slot {
	struct pmcs_counter counter;
	struct pmcs_stream *stream;
	u64 loaded; /* the counter's value when stream->count was last right */
	u64 shown; /* the highest total that has been given out or audited */
	u64 controls; /* as the audit first read them */
	u64 min_period;
	u64 far_below; /* a `loaded` that is less lies over PMCS_FAR from the overflow */
	u64 load_mask; /* the width, less any low bits that must be zero */
	u32 partner_msr; /* the odd counter of an AMD pair, or 0 */
	u8 number;
};

/* Only its own CPU touches this: with interrupts off, or in the NMI. */
struct pmcs_msr_cpu {
	struct pmcs_cpu *cpu;
	struct pmcs_debt *debt; /* this CPU's, which outlives the session */
	struct pmcs_x86_pmu pmu;
	unsigned int slot_count;
	unsigned int interrupts; /* lets a reader notice that an NMI came between */
	u64 status_mask; /* the slots' bits */
	u64 thawed_control; /* the global control that an NMI leaves behind */
	u64 frozen_control; /* just the counters that are not ours */
	u64 found_control; /* as it was before we came */
	bool contested; /* someone else has programmed counters, and may still use them */
	struct pmcs_slot slots[PMCS_MAX_COUNTERS];
	u8 slot_of_event[PMCS_MAX_EVENTS];
};

int pmcs_nmi_register(void);
/* Sleeps for as long as a late NMI may still come. */
void pmcs_nmi_unregister(void);

/* From now on this CPU's NMIs serve this state, or with NULL none. */
void pmcs_nmi_serve(struct pmcs_msr_cpu *state);

static inline u64 pmcs_slot_advance(const struct pmcs_slot *slot, u64 value)
{
	return (value - slot->loaded) & slot->counter.mask;
}

static inline u64 pmcs_slot_total(const struct pmcs_slot *slot, u64 value)
{
	return slot->stream->count + pmcs_slot_advance(slot, value);
}

/* The advance at which the counter overflows. */
static inline u64 pmcs_slot_distance(const struct pmcs_slot *slot)
{
	return pmcs_slot_advance(slot, 0);
}

static inline bool pmcs_slot_is_far(const struct pmcs_slot *slot)
{
	return slot->loaded < slot->far_below;
}

/* Makes the counter overflow when its stream is due, or as near as it can. */
static __always_inline void pmcs_slot_load(struct pmcs_slot *slot, const struct pmcs_stream *stream)
{
	u64 period = stream->due - stream->count;

	if (unlikely(period < slot->min_period || period > slot->counter.max_period))
		period = stream->due < stream->count + slot->min_period ? slot->min_period :
									  slot->counter.max_period;
	slot->loaded = -period & slot->load_mask;
	native_wrmsrq(slot->counter.msr, slot->loaded);
	/* The partner holds the top 16 bits of the pair's negative value. */
	if (unlikely(slot->partner_msr))
		native_wrmsrq(slot->partner_msr, 0xffff);
}

#endif /* PMCS_X86_NMI_H */
