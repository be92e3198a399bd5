// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NMIs carry no source, and every handler sees each one. We claim one only if a
 * counter of ours has overflowed, or if one is still owed to us (debt.c).
 */
#include <asm/nmi.h>

#include "debt.h"
#include "nmi.h"
#include "sample.h"

#define HANDLER_NAME "pmcsample"
#define MAX_STATUS_READS 8
/* In events: some milliseconds, as an SMI or another NMI can take. */
#define LONGEST_NMI_DELAY BIT_ULL(24)

static DEFINE_PER_CPU(struct pmcs_msr_cpu *, served_states);
static DEFINE_PER_CPU(struct pmcs_debt, debts);

/* The counter runs on until it is loaded, so our own work is not charged to anyone. */
static __always_inline void serve_slot(struct pmcs_msr_cpu *state, struct pmcs_slot *slot,
				       u64 value, struct pt_regs *regs)
{
	struct pmcs_stream *stream = slot->stream;

	WRITE_ONCE(stream->count, pmcs_slot_total(slot, value));
	/* Otherwise the counter is just too narrow for the whole distance. */
	if (likely(stream->count >= stream->due))
		pmcs_sample_take(state->cpu, stream, regs);
	pmcs_slot_load(slot);
}

static u64 read_status(const struct pmcs_msr_cpu *state)
{
	u64 status;

	rdmsrq(state->pmu.status_msr, status);
	return status & state->status_mask;
}

/* A counter that another tool has zeroed looks overflowed, and is left for the audit. */
static noinline bool has_really_overflowed(const struct pmcs_msr_cpu *state,
					   const struct pmcs_slot *slot, u64 value)
{
	if (state->pmu.status_msr)
		return read_status(state) & slot->counter.status_bit;
	return value < LONGEST_NMI_DELAY;
}

static __always_inline int serve_if_overflowed(struct pmcs_msr_cpu *state, struct pmcs_slot *slot,
					       struct pt_regs *regs)
{
	u64 value = pmcs_counter_read(&slot->counter);

	if (!pmcs_counter_overflowed(&slot->counter, value))
		return 0;
	if (unlikely(pmcs_slot_is_far(slot)) && !has_really_overflowed(state, slot, value))
		return 0;
	if (state->pmu.clear_msr)
		native_wrmsrq(state->pmu.clear_msr, slot->counter.status_bit);
	serve_slot(state, slot, value, regs);
	return 1;
}

/* A lone counter needs no freeze and no status: its own value tells all. */
static __always_inline int serve_lone(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	int served = serve_if_overflowed(state, &state->slots[0], regs);

	if (state->pmu.unmask_order == PMCS_UNMASK_ON_ENTRY)
		return served;
	pmcs_pmu_unmask();
	/* An overflow while the entry was masked raised no NMI, and would stall the counter. */
	return served + serve_if_overflowed(state, &state->slots[0], regs);
}

/* A zeroed counter looks overflowed, so a far one is believed only if it explains the NMI. */
static int serve_each(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	unsigned int i;
	int served = 0;

	for (i = 0; i < state->slot_count; i++)
		if (!pmcs_slot_is_far(&state->slots[i]))
			served += serve_if_overflowed(state, &state->slots[i], regs);
	if (served || pmcs_debt_stands(this_cpu_ptr(&debts), regs))
		return served;
	for (i = 0; i < state->slot_count; i++)
		if (pmcs_slot_is_far(&state->slots[i]))
			served += serve_if_overflowed(state, &state->slots[i], regs);
	return served;
}

static int serve_frozen(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	unsigned int reads, i;
	int served = 0;

	native_wrmsrq(state->pmu.control_msr, state->frozen_control);
	for (reads = 0; reads < MAX_STATUS_READS; reads++) {
		u64 status = read_status(state);

		if (!status)
			break;
		native_wrmsrq(state->pmu.clear_msr, status);
		for (i = 0; i < state->slot_count; i++) {
			struct pmcs_slot *slot = &state->slots[i];

			if (status & slot->counter.status_bit) {
				serve_slot(state, slot, pmcs_counter_read(&slot->counter), regs);
				served++;
			}
		}
	}
	if (state->pmu.unmask_order == PMCS_UNMASK_BEFORE_THAW)
		pmcs_pmu_unmask();
	native_wrmsrq(state->pmu.control_msr, READ_ONCE(state->thawed_control));
	return served;
}

static int serve_by_status(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	int served = serve_frozen(state, regs);

	if (state->pmu.unmask_order != PMCS_UNMASK_LAST)
		return served;
	pmcs_pmu_unmask();
	/* As in serve_lone(): a counter may have overflowed between thaw and unmasking. */
	return read_status(state) ? served + serve_frozen(state, regs) : served;
}

/*
 * AMD has no status before PerfMonV2. And while Intel PT runs, perf's handler may
 * have cleared our bits in it, after which only the counters' values tell.
 */
static noinline int serve_several(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	int served = state->pmu.status_msr ? serve_by_status(state, regs) : 0;

	return served ?: serve_each(state, regs);
}

static __always_inline int serve(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	int served;

	if (state->pmu.unmask_order == PMCS_UNMASK_ON_ENTRY)
		pmcs_pmu_unmask();
	if (state->slot_count == 1)
		served = serve_lone(state, regs);
	else
		served = serve_several(state, regs);
	WRITE_ONCE(state->interrupts, state->interrupts + 1);
	return served;
}

static noinline int claim_if_late(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	if (!pmcs_debt_claim(this_cpu_ptr(&debts), regs))
		return NMI_DONE;
	if (state)
		WRITE_ONCE(state->cpu->late_interrupts, state->cpu->late_interrupts + 1);
	else
		pmcs_pmu_unmask();
	return NMI_HANDLED;
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	u32 began = pmcs_sample_begin();
	struct pmcs_msr_cpu *state = this_cpu_read(served_states);
	int served = state ? serve(state, regs) : 0;

	if (unlikely(!served))
		return claim_if_late(state, regs);
	pmcs_debt_note(this_cpu_ptr(&debts), regs, served);
	pmcs_sample_finish(state->cpu, regs, began);
	/* Not `served`: the kernel would then forgive an NMI on top of those we are owed. */
	return NMI_HANDLED;
}

void pmcs_nmi_serve(struct pmcs_msr_cpu *state)
{
	/* An NMI runs on this CPU, so only the compiler could reorder what it sees. */
	barrier();
	this_cpu_write(served_states, state);
	barrier();
}

int pmcs_nmi_register(void)
{
	unsigned int id;

	for_each_possible_cpu(id)
		pmcs_debt_init(per_cpu_ptr(&debts, id), pmcs_pmu_kind() != PMCS_PMU_INTEL);
	/* First, since perf's handler clears the status of all counters while Intel PT runs. */
	return register_nmi_handler(NMI_LOCAL, handle_nmi, NMI_FLAG_FIRST, HANDLER_NAME);
}

void pmcs_nmi_unregister(void)
{
	pmcs_debt_await(&debts);
	/* Waits for any handler that is still running. */
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
}
