// SPDX-License-Identifier: GPL-2.0-or-later
#include "audit.h"

/* A counter runs on past its overflow for this many events at most, before the NMI reloads it. */
#define LONGEST_SKID 65536ULL

struct shared_controls {
	u64 global;
	u64 fixed;
};

static struct shared_controls read_shared_controls(const struct pmcs_msr_cpu *state)
{
	struct shared_controls shared = {};

	if (state->pmu.control_msr)
		rdmsrq(state->pmu.control_msr, shared.global);
	if (upper_32_bits(state->status_mask))
		rdmsrq(PMCS_MSR_FIXED_CONTROL, shared.fixed);
	return shared;
}

/* All that decides what a slot's counter counts. */
static u64 read_controls(const struct pmcs_msr_cpu *state, const struct pmcs_slot *slot,
			 struct shared_controls shared)
{
	u64 controls;

	if (slot->number >= PMCS_FIRST_FIXED)
		controls = shared.fixed >> PMCS_FIXED_SHIFT(slot->number) & PMCS_FIXED_FIELD;
	else
		rdmsrq(pmcs_pmu_select_msr(&state->pmu, slot->number), controls);
	return controls | (shared.global & slot->counter.status_bit ? ~PMCS_OWN_CONTROLS : 0);
}

/* Not what was written: a hypervisor may drop bits that it does not offer. */
void pmcs_audit_begin(struct pmcs_msr_cpu *state)
{
	struct shared_controls shared = read_shared_controls(state);
	unsigned int i;

	for (i = 0; i < state->slot_count; i++)
		state->slots[i].controls = read_controls(state, &state->slots[i], shared);
}

u64 pmcs_audit_controls(const struct pmcs_msr_cpu *state, u64 controls)
{
	struct shared_controls shared = read_shared_controls(state);
	u64 changed = 0;
	unsigned int i;

	for (i = 0; i < state->slot_count; i++) {
		const struct pmcs_slot *slot = &state->slots[i];

		if ((read_controls(state, slot, shared) ^ slot->controls) & controls)
			changed |= BIT_ULL(i);
	}
	return changed;
}

bool pmcs_audit_suspects(struct pmcs_msr_cpu *state)
{
	unsigned int i, interrupts = READ_ONCE(state->interrupts);

	if (pmcs_audit_controls(state, PMCS_ALL_CONTROLS))
		return true;
	for (i = 0; i < state->slot_count; i++) {
		struct pmcs_slot *slot = &state->slots[i];
		u64 value = pmcs_counter_read(&slot->counter);
		u64 total = pmcs_slot_total(slot, value);
		bool plausible = pmcs_slot_advance(slot, value) < pmcs_slot_distance(slot) &&
				 total >= slot->shown;

		barrier();
		/* An NMI in between may have reloaded the counter, so the total means nothing. */
		if (!plausible || interrupts != READ_ONCE(state->interrupts))
			return true;
		slot->shown = total;
	}
	return false;
}

/*
 * A counter that was zeroed looks like one whose NMI was lost. While it is less than a
 * period past zero, taking it for that costs less than a sample, and leaves no gap.
 */
bool pmcs_audit_overwritten(const struct pmcs_slot *slot, u64 value)
{
	u64 limit = pmcs_slot_distance(slot);

	if (!pmcs_slot_is_far(slot))
		limit += max(limit, LONGEST_SKID);
	return pmcs_slot_advance(slot, value) >= limit || pmcs_slot_total(slot, value) < slot->shown;
}
