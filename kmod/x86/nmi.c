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

/*
 * The counter runs on until it is loaded, so our own work is not charged to anyone.
 * `began` is for the one place that inlines its sample, and NULL elsewhere.
 */
static __always_inline void serve_slot(struct pmcs_cpu *cpu, struct pmcs_slot *slot, u64 value,
				       struct pt_regs *regs, const cycles_t *began)
{
	struct pmcs_stream *stream = slot->stream;
	u64 count = pmcs_slot_total(slot, value);

	WRITE_ONCE(stream->count, count);
	/* Otherwise the counter is just too narrow for the whole distance. */
	if (likely(count >= stream->due)) {
		if (began)
			pmcs_sample_take_inline(cpu, stream, regs, *began);
		else
			pmcs_sample_take(cpu, stream, regs);
	}
	pmcs_slot_load(slot, stream);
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

static __always_inline void acknowledge(const struct pmcs_msr_cpu *state,
					const struct pmcs_slot *slot)
{
	if (likely(state->pmu.clear_msr))
		native_wrmsrq(state->pmu.clear_msr, slot->counter.status_bit);
}

static noinline int serve_value(struct pmcs_msr_cpu *state, struct pmcs_slot *slot, u64 value,
				struct pt_regs *regs)
{
	if (pmcs_slot_is_far(slot) && !has_really_overflowed(state, slot, value))
		return 0;
	acknowledge(state, slot);
	serve_slot(state->cpu, slot, value, regs, NULL);
	return 1;
}

static __always_inline int serve_if_overflowed(struct pmcs_msr_cpu *state, struct pmcs_slot *slot,
					       struct pt_regs *regs)
{
	u64 value = pmcs_counter_read(&slot->counter);

	return unlikely(pmcs_counter_overflowed(&slot->counter, value)) ?
		       serve_value(state, slot, value, regs) : 0;
}

/* Ends an NMI for a lone counter, and returns how many more overflows that has served. */
static __always_inline int finish_lone(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	if (state->pmu.unmask_order == PMCS_UNMASK_ON_ENTRY)
		return 0;
	pmcs_pmu_unmask();
	/* An overflow while the entry was masked raised no NMI, and would stall the counter. */
	return serve_if_overflowed(state, &state->slots[0], regs);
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
				serve_slot(state->cpu, slot, pmcs_counter_read(&slot->counter), regs,
					   NULL);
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
	/* As in finish_lone(): a counter may have overflowed between thaw and unmasking. */
	return read_status(state) ? served + serve_frozen(state, regs) : served;
}

/*
 * AMD has no status before PerfMonV2. And while Intel PT runs, perf's handler may
 * have cleared our bits in it, after which only the counters' values tell.
 */
static int serve_several(struct pmcs_msr_cpu *state, struct pt_regs *regs)
{
	int served = state->pmu.status_msr ? serve_by_status(state, regs) : 0;

	return served ?: serve_each(state, regs);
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

static __always_inline int conclude(struct pmcs_msr_cpu *state, struct pmcs_cpu *cpu,
				    struct pt_regs *regs, int served, cycles_t began)
{
	/* Its readers run on this CPU, and so never see the middle of this. */
	data_race(state->interrupts++);
	if (unlikely(!served))
		return claim_if_late(state, regs);
	pmcs_debt_note(state->debt, regs, served);
	pmcs_sample_finish(cpu, regs, began);
	/* Not `served`: the kernel would then forgive an NMI on top of those we are owed. */
	return NMI_HANDLED;
}

/* For a lone counter that has not plainly overflowed. */
static noinline int handle_doubtful(struct pmcs_msr_cpu *state, struct pt_regs *regs, u64 value,
				    cycles_t began)
{
	struct pmcs_slot *slot = &state->slots[0];
	int served = pmcs_counter_overflowed(&slot->counter, value) &&
		     serve_value(state, slot, value, regs);

	return conclude(state, state->cpu, regs, served + finish_lone(state, regs), began);
}

static noinline int handle_several(struct pmcs_msr_cpu *state, struct pt_regs *regs, cycles_t began)
{
	return conclude(state, state->cpu, regs, serve_several(state, regs), began);
}

/* A lone counter needs no freeze and no status: its own value tells all. */
static __always_inline int handle_lone(struct pmcs_msr_cpu *state, struct pt_regs *regs,
				       cycles_t began)
{
	struct pmcs_slot *slot = &state->slots[0];
	u64 value = pmcs_counter_read(&slot->counter);
	struct pmcs_cpu *cpu = state->cpu;

	if (unlikely(!pmcs_counter_overflowed(&slot->counter, value) || pmcs_slot_is_far(slot)))
		return handle_doubtful(state, regs, value, began);
	acknowledge(state, slot);
	serve_slot(cpu, slot, value, regs, &began);
	return conclude(state, cpu, regs, 1 + finish_lone(state, regs), began);
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	cycles_t began = get_cycles();
	struct pmcs_msr_cpu *state = this_cpu_read(served_states);

	if (unlikely(!state))
		return claim_if_late(NULL, regs);
	if (state->pmu.unmask_order == PMCS_UNMASK_ON_ENTRY)
		pmcs_pmu_unmask();
	if (unlikely(state->slot_count != 1))
		return handle_several(state, regs, began);
	return handle_lone(state, regs, began);
}

void pmcs_nmi_serve(struct pmcs_msr_cpu *state)
{
	if (state)
		state->debt = this_cpu_ptr(&debts);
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
