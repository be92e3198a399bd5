/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The overflow NMI of the msr backend, and the state that it works on. */
#ifndef PMCS_X86_NMI_H
#define PMCS_X86_NMI_H

#include "cpu.h"
#include "pmu.h"

/* A counter that is serving a stream. */
struct pmcs_slot {
	struct pmcs_counter counter;
	struct pmcs_stream *stream;
	u64 loaded; /* the counter's value when stream->count was last right */
	u64 min_period;
	u64 load_mask; /* the width, less any low bits that must be zero */
	u32 partner_msr; /* the odd counter of an AMD pair, or 0 */
	u8 number;
};

/* Only its own CPU touches this: with interrupts off, or in the NMI. */
struct pmcs_msr_cpu {
	struct pmcs_cpu *cpu;
	struct pmcs_x86_pmu pmu;
	unsigned int slot_count;
	unsigned int interrupts; /* lets a reader notice that an NMI came between */
	u64 status_mask; /* the slots' bits */
	u64 thawed_control; /* the global control that an NMI leaves behind */
	u64 frozen_control; /* just the counters that are not ours */
	u64 found_control; /* as it was before we came */
	u64 found_fixed_control;
	struct pmcs_slot slots[PMCS_MAX_COUNTERS];
	u8 slot_of_event[PMCS_MAX_EVENTS];
};

int pmcs_nmi_register(void);
/* Sleeps for as long as a late NMI may still come. */
void pmcs_nmi_unregister(void);

/* The rest act on the calling CPU. From now on NMIs serve this state, or with NULL none. */
void pmcs_nmi_serve(struct pmcs_msr_cpu *state);
/* So many NMIs may yet arrive for overflows that have been dealt with. */
void pmcs_nmi_expect(unsigned int count);

static inline u64 pmcs_slot_total(const struct pmcs_slot *slot, u64 value)
{
	return slot->stream->count + ((value - slot->loaded) & slot->counter.mask);
}

/* Makes the counter overflow when its stream is due, or as near as it can. */
static inline void pmcs_slot_load(struct pmcs_slot *slot)
{
	const struct pmcs_stream *stream = slot->stream;
	u64 period = max(stream->due, stream->count + slot->min_period) - stream->count;

	slot->loaded = -min(period, slot->counter.max_period) & slot->load_mask;
	native_wrmsrq(slot->counter.msr, slot->loaded);
	/* The partner holds the top 16 bits of the pair's negative value. */
	if (unlikely(slot->partner_msr))
		native_wrmsrq(slot->partner_msr, 0xffff);
}

#endif /* PMCS_X86_NMI_H */
