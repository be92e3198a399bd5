/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which event gets which counter. */
#ifndef PMCS_X86_ASSIGN_H
#define PMCS_X86_ASSIGN_H

#include "cpu.h"

/*
 * Sets numbers[i] for each event i that finds a place among `counters`, and
 * returns those events. A paired event also takes the counter after its own.
 */
u64 pmcs_assign_counters(const struct pmcs_cpu *cpu, u64 events, u64 counters,
			 u8 numbers[PMCS_MAX_EVENTS]);

#endif /* PMCS_X86_ASSIGN_H */
