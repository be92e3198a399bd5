// SPDX-License-Identifier: GPL-2.0-or-later
/* Programs the counters directly, while perf is locked out of them. */
#include <linux/delay.h>
#include <linux/topology.h>

#include "arch.h"
#include "assign.h"
#include "audit.h"
#include "debt.h"
#include "nmi.h"
#include "probe.h"

/* Event 0xFFF merges an odd AMD counter into the even one before it. */
#define AMD_MERGE_SELECT (0xf000000ffULL | PMCS_SELECT_ENABLE)
#define INTEL_PRECISE_INSTRUCTIONS 0x01c0
#define OVERFLOW_WAIT_US 50
#define AMD_BULLDOZER_FAMILY 0x15

/* Nehalem to Broadwell miscount short periods. Guests see any CPU as version 2. */
static bool has_period_errata(u8 intel_version)
{
	return intel_version == 2 || intel_version == 3;
}

static u64 shortest_period(u8 intel_version)
{
	return has_period_errata(intel_version) ? 32 : 2;
}

static u64 msr_min_period(void)
{
	return shortest_period(pmcs_pmu_intel_version());
}

static bool has_siblings(void)
{
	return cpumask_weight(topology_sibling_cpumask(cpumask_first(cpu_online_mask))) > 1;
}

/* From Sandy Bridge to Haswell these memory events leak into the sibling thread's counters. */
static bool corrupts_sibling(u64 config)
{
	u8 event = config & 0xff;

	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL || boot_cpu_data.x86 != 6 ||
	    event < 0xd0 || event > 0xd3 || !has_siblings())
		return false;
	switch (boot_cpu_data.x86_model) {
	case 0x2a: case 0x2d: case 0x3a: case 0x3e: case 0x3c: case 0x3f: case 0x45: case 0x46:
		return true;
	default:
		return false;
	}
}

static enum pmcs_reason msr_check(const struct pmcs_encoding *encoding)
{
	if (encoding->config & ~pmcs_arch_select_mask())
		return PMCS_REASON_BAD_ENCODING;
	if (encoding->flags & PMCS_ENCODING_PAIRED && boot_cpu_data.x86_vendor == X86_VENDOR_INTEL)
		return PMCS_REASON_BAD_ENCODING;
	return corrupts_sibling(encoding->config) ? PMCS_REASON_ERRATUM : PMCS_REASON_NONE;
}

static void msr_release(void)
{
	pmcs_nmi_unregister();
	pmcs_pmu_unreserve();
}

static enum pmcs_reason msr_acquire(void)
{
	enum pmcs_reason reason;

	/* Which of its counters can count an event depends on the unit that the event is in. */
	if (boot_cpu_data.x86_vendor == X86_VENDOR_AMD && boot_cpu_data.x86 == AMD_BULLDOZER_FAMILY)
		return PMCS_REASON_CONSTRAINED_COUNTERS;
	reason = pmcs_pmu_reserve();
	if (reason)
		return reason;
	if (pmcs_nmi_register()) {
		pmcs_pmu_unreserve();
		return PMCS_REASON_NO_OVERFLOW;
	}
	reason = pmcs_probe_overflow();
	if (reason)
		msr_release();
	return reason;
}

static enum pmcs_reason msr_attach(struct pmcs_cpu *cpu)
{
	struct pmcs_msr_cpu *state = cpu->private;
	struct pmcs_x86_pmu *pmu = &state->pmu;
	enum pmcs_reason reason;

	*state = (struct pmcs_msr_cpu){ .cpu = cpu };
	pmcs_pmu_identify(pmu);
	reason = pmcs_pmu_inspect(pmu);
	if (reason)
		return reason;
	if (pmu->control_msr)
		rdmsrq(pmu->control_msr, state->found_control);
	state->frozen_control = state->found_control & ~pmu->usable;
	return PMCS_REASON_NONE;
}

static void msr_detach(struct pmcs_cpu *cpu)
{
	struct pmcs_msr_cpu *state = cpu->private;

	if (state->pmu.control_msr)
		wrmsrq(state->pmu.control_msr, state->found_control | state->frozen_control);
}

static enum pmcs_reason msr_fit(struct pmcs_cpu *cpu, u64 events, u32 *bad_event)
{
	const struct pmcs_x86_pmu *pmu = &((struct pmcs_msr_cpu *)cpu->private)->pmu;
	u8 numbers[PMCS_MAX_EVENTS];
	u64 homeless = events & ~pmcs_assign_counters(cpu, events, pmu->usable, numbers);

	if (!homeless)
		return PMCS_REASON_NONE;
	*bad_event = __ffs64(homeless);
	if (pmcs_assign_counters(cpu, events, pmu->usable | pmu->firmware, numbers) == events)
		return PMCS_REASON_FIRMWARE;
	return PMCS_REASON_NO_COUNTER;
}

static void add_slot(struct pmcs_msr_cpu *state, unsigned int event, unsigned int number)
{
	const struct pmcs_encoding *encoding = pmcs_cpu_encoding(state->cpu, event);
	struct pmcs_slot *slot = &state->slots[state->slot_count];

	*slot = (struct pmcs_slot){
		.stream = &state->cpu->streams[event],
		.shown = state->cpu->streams[event].count,
		.min_period = shortest_period(state->pmu.version),
		.number = number,
	};
	pmcs_pmu_counter(&state->pmu, number, &slot->counter);
	slot->load_mask = slot->counter.mask;
	slot->far_below = slot->counter.mask < PMCS_FAR ? 0 : slot->counter.mask + 1 - PMCS_FAR;
	if (encoding->flags & PMCS_ENCODING_PAIRED)
		slot->partner_msr = slot->counter.msr + state->pmu.stride;
	if (has_period_errata(state->pmu.version) &&
	    (encoding->config & 0xffff) == INTEL_PRECISE_INSTRUCTIONS) {
		slot->min_period = 128;
		slot->load_mask &= ~63ULL;
	}
	state->status_mask |= slot->counter.status_bit;
	state->slot_of_event[event] = state->slot_count++;
}

static u64 fixed_control_for(const struct pmcs_slot *slot)
{
	u32 flags = slot->stream->event->flags;

	return (PMCS_FIXED_INTERRUPT | (flags & PMCS_EVENT_USER ? PMCS_FIXED_USER : 0) |
		(flags & PMCS_EVENT_KERNEL ? PMCS_FIXED_KERNEL : 0))
	       << PMCS_FIXED_SHIFT(slot->number);
}

/* Count-only events interrupt as well, so that no wrap goes unseen. */
static u64 select_for(const struct pmcs_cpu *cpu, const struct pmcs_slot *slot)
{
	u32 flags = slot->stream->event->flags;

	return pmcs_cpu_encoding(cpu, slot->stream->index)->config | PMCS_SELECT_ENABLE |
	       PMCS_SELECT_INTERRUPT | (flags & PMCS_EVENT_USER ? PMCS_SELECT_USER : 0) |
	       (flags & PMCS_EVENT_KERNEL ? PMCS_SELECT_KERNEL : 0);
}

static void write_select(const struct pmcs_x86_pmu *pmu, unsigned int number, u64 select)
{
	wrmsrq(pmcs_pmu_select_msr(pmu, number), select);
}

/* Sets or clears these slots' own enables. The NMI never writes these registers. */
static void set_local_enables(struct pmcs_msr_cpu *state, u64 slots, bool on)
{
	const struct pmcs_x86_pmu *pmu = &state->pmu;
	u64 fixed_control = 0;
	unsigned int i;

	if (upper_32_bits(state->status_mask))
		rdmsrq(PMCS_MSR_FIXED_CONTROL, fixed_control);
	pmcs_for_each_bit(i, slots & (BIT_ULL(state->slot_count) - 1)) {
		const struct pmcs_slot *slot = &state->slots[i];
		u64 select = select_for(state->cpu, slot);

		if (slot->number >= PMCS_FIRST_FIXED) {
			fixed_control &= ~(PMCS_FIXED_FIELD << PMCS_FIXED_SHIFT(slot->number));
			fixed_control |= on ? fixed_control_for(slot) : 0;
			continue;
		}
		/* A merged counter must be on first, and off last. */
		if (slot->partner_msr && on)
			write_select(pmu, slot->number + 1, AMD_MERGE_SELECT);
		write_select(pmu, slot->number, on ? select : select & ~PMCS_SELECT_ENABLE);
		if (slot->partner_msr && !on)
			write_select(pmu, slot->number + 1, 0);
	}
	if (upper_32_bits(state->status_mask))
		wrmsrq(PMCS_MSR_FIXED_CONTROL, fixed_control);
}

/* The variable changes first, so an NMI in between cannot leave the old value behind. */
static void set_global_enables(struct pmcs_msr_cpu *state, u64 counters)
{
	WRITE_ONCE(state->thawed_control, state->frozen_control | counters);
	if (state->pmu.control_msr)
		wrmsrq(state->pmu.control_msr, state->thawed_control);
}

/*
 * Leaves a rival the counters that it has enabled, if the others will do. If not, it
 * loses them: it may be long gone, and the kernel has given them to us.
 */
static u64 assign_beside_rival(struct pmcs_msr_cpu *state, u64 events, u8 *numbers)
{
	const struct pmcs_x86_pmu *pmu = &state->pmu;
	u64 taken = pmcs_pmu_enabled(pmu);

	if (pmcs_assign_counters(state->cpu, events, pmu->usable & ~taken, numbers) != events) {
		taken = 0;
		events = pmcs_assign_counters(state->cpu, events, pmu->usable, numbers);
	}
	state->frozen_control = (state->frozen_control & ~pmu->usable) | taken;
	state->contested = taken;
	return events;
}

static u64 msr_run(struct pmcs_cpu *cpu, u64 events)
{
	struct pmcs_msr_cpu *state = cpu->private;
	u8 numbers[PMCS_MAX_EVENTS];
	unsigned int i;
	u64 counters = 0;

	if (unlikely(state->contested))
		events = assign_beside_rival(state, events, numbers);
	else
		events = pmcs_assign_counters(cpu, events, state->pmu.usable, numbers);
	state->slot_count = 0;
	state->status_mask = 0;
	pmcs_for_each_bit(i, events)
		add_slot(state, i, numbers[i]);
	if (!events)
		return 0;
	/* Before the first NMI, which must not look for the slot of a starved event. */
	WRITE_ONCE(cpu->running, events);

	set_global_enables(state, 0);
	for (i = 0; i < state->slot_count; i++) {
		pmcs_slot_load(&state->slots[i], state->slots[i].stream);
		counters |= (state->slots[i].partner_msr ? 3ULL : 1ULL) << state->slots[i].number;
	}
	if (state->pmu.clear_msr)
		wrmsrq(state->pmu.clear_msr, state->status_mask);
	pmcs_nmi_serve(state);
	pmcs_pmu_unmask();
	set_local_enables(state, U64_MAX, true);
	set_global_enables(state, counters);
	pmcs_audit_begin(state);
	return events;
}

static bool has_unserved_overflow(const struct pmcs_msr_cpu *state, u64 slots)
{
	unsigned int i;

	pmcs_for_each_bit(i, slots & (BIT_ULL(state->slot_count) - 1)) {
		const struct pmcs_counter *counter = &state->slots[i].counter;

		if (pmcs_counter_overflowed(counter, pmcs_counter_read(counter)))
			return true;
	}
	return false;
}

/*
 * Once the counters stand still no new overflow can happen, but the NMI of one may be
 * on its way. If none comes, its stream stays due and is sampled when it next runs.
 */
static void await_overflows(const struct pmcs_msr_cpu *state, u64 slots)
{
	unsigned int waited;

	for (waited = 0; waited < OVERFLOW_WAIT_US && has_unserved_overflow(state, slots); waited++) {
		if (!waited)
			pmcs_linger_for_nmi();
		udelay(1);
	}
}

static u64 msr_halt(struct pmcs_cpu *cpu, u64 events)
{
	struct pmcs_msr_cpu *state = cpu->private;
	u64 changed = pmcs_audit_controls(state, PMCS_ALL_CONTROLS), disturbed = 0;
	unsigned int i;

	set_global_enables(state, 0);
	/* A counter that a rival has programmed anew is left as it is. */
	set_local_enables(state, changed ? ~pmcs_audit_controls(state, PMCS_OWN_CONTROLS) : U64_MAX,
			  false);
	await_overflows(state, ~changed);
	pmcs_nmi_serve(NULL);

	for (i = 0; i < state->slot_count; i++) {
		struct pmcs_slot *slot = &state->slots[i];
		struct pmcs_stream *stream = slot->stream;
		u64 value = pmcs_counter_read(&slot->counter);

		if (unlikely(changed & BIT_ULL(i) || pmcs_audit_overwritten(slot, value))) {
			disturbed |= BIT_ULL(stream->index);
			stream->count = max(stream->count, slot->shown);
		} else {
			stream->count = pmcs_slot_total(slot, value);
		}
	}
	if (state->pmu.clear_msr)
		wrmsrq(state->pmu.clear_msr, state->status_mask);
	state->contested |= disturbed != 0;
	return disturbed;
}

static bool msr_looks_disturbed(struct pmcs_cpu *cpu)
{
	return pmcs_audit_suspects(cpu->private);
}

/* Until the next audit, a counter that has been overwritten must not make a total leap or fall. */
static u64 believable_total(const struct pmcs_slot *slot)
{
	u64 value = pmcs_counter_read(&slot->counter);

	if (unlikely(pmcs_audit_overwritten(slot, value)))
		return max(slot->stream->count, slot->shown);
	return pmcs_slot_total(slot, value);
}

static struct pmcs_slot *slot_of(struct pmcs_cpu *cpu, const struct pmcs_stream *stream)
{
	struct pmcs_msr_cpu *state = cpu->private;

	return &state->slots[state->slot_of_event[stream->index]];
}

static u64 msr_peek(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	struct pmcs_slot *slot = slot_of(cpu, stream);

	slot->shown = believable_total(slot);
	return slot->shown;
}

/* A flood of NMIs could repeat this only until it is throttled. */
static u64 msr_read(struct pmcs_cpu *cpu, struct pmcs_stream *stream)
{
	const struct pmcs_msr_cpu *state = cpu->private;
	struct pmcs_slot *slot = slot_of(cpu, stream);
	unsigned int interrupts;
	u64 total;

	do {
		interrupts = READ_ONCE(state->interrupts);
		barrier();
		total = believable_total(slot);
		barrier();
	} while (interrupts != READ_ONCE(state->interrupts));
	slot->shown = max(slot->shown, total);
	return total;
}

const struct pmcs_backend pmcs_backend_msr = {
	.local = true,
	.private_size = sizeof(struct pmcs_msr_cpu),
	.min_period = msr_min_period,
	.check = msr_check,
	.acquire = msr_acquire,
	.release = msr_release,
	.attach = msr_attach,
	.detach = msr_detach,
	.fit = msr_fit,
	.run = msr_run,
	.halt = msr_halt,
	.looks_disturbed = msr_looks_disturbed,
	.read = msr_read,
	.peek = msr_peek,
};
