// SPDX-License-Identifier: GPL-2.0-or-later
#include "assign.h"
#include "pmu.h"

#define EVEN_GENERAL_COUNTERS 0x55555555ULL

/* A bipartite matching of events to counters, grown by augmenting paths. */
struct matching {
	const struct pmcs_cpu *cpu;
	u64 counters; /* those that the pairs have left */
	u64 taken;
	u64 visited;
	u8 owners[BITS_PER_TYPE(u64)];
	u8 *numbers;
};

static u64 allowed_counters(const struct matching *matching, unsigned int event)
{
	const struct pmcs_encoding *encoding = pmcs_cpu_encoding(matching->cpu, event);

	return ((u64)encoding->fixed_mask << PMCS_FIRST_FIXED | encoding->general_mask) &
	       matching->counters;
}

static void give(struct matching *matching, unsigned int event, unsigned int number)
{
	matching->taken |= BIT_ULL(number);
	matching->owners[number] = event;
	matching->numbers[event] = number;
}

/* Each level of recursion visits another counter, so there are at most PMCS_MAX_COUNTERS. */
static bool place(struct matching *matching, unsigned int event)
{
	u64 allowed = allowed_counters(matching, event);
	u64 vacant = allowed & ~matching->taken;
	unsigned int number;

	if (vacant) {
		/* The highest: fixed counters, then those that restricted events cannot use. */
		give(matching, event, fls64(vacant) - 1);
		return true;
	}
	pmcs_for_each_bit(number, allowed) {
		if (matching->visited & BIT_ULL(number))
			continue;
		matching->visited |= BIT_ULL(number);
		if (place(matching, matching->owners[number])) {
			give(matching, event, number);
			return true;
		}
	}
	return false;
}

static bool place_pair(struct matching *matching, unsigned int event)
{
	u64 with_free_partner = (matching->counters >> 1) & EVEN_GENERAL_COUNTERS;
	u64 vacant = allowed_counters(matching, event) & with_free_partner;

	if (!vacant)
		return false;
	matching->numbers[event] = fls64(vacant) - 1;
	matching->counters &= ~(3ULL << matching->numbers[event]);
	return true;
}

u64 pmcs_assign_counters(const struct pmcs_cpu *cpu, u64 events, u64 counters,
			 u8 numbers[PMCS_MAX_EVENTS])
{
	struct matching matching = { .cpu = cpu, .counters = counters, .numbers = numbers };
	u64 singles = 0, placed = 0;
	unsigned int event;

	pmcs_for_each_bit(event, events) {
		if (!(pmcs_cpu_encoding(cpu, event)->flags & PMCS_ENCODING_PAIRED))
			singles |= BIT_ULL(event);
		else if (place_pair(&matching, event))
			placed |= BIT_ULL(event);
	}
	pmcs_for_each_bit(event, singles) {
		matching.visited = 0;
		if (place(&matching, event))
			placed |= BIT_ULL(event);
	}
	return placed;
}
