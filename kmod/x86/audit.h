/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Notices that a counter has been stopped or overwritten behind the kernel's back, as
 * PCM and LIKWID do through /dev/cpu. All of it runs on the CPU, with interrupts off.
 */
#ifndef PMCS_X86_AUDIT_H
#define PMCS_X86_AUDIT_H

#include "nmi.h"

/* A slot's controls are its select or fixed field, and in the top bit its global enable. */
#define PMCS_ALL_CONTROLS U64_MAX
#define PMCS_OWN_CONTROLS (U64_MAX >> 1)

/* Remembers how the counters read back just after they were started. */
void pmcs_audit_begin(struct pmcs_msr_cpu *state);
/* The slots, by index, of which some of these controls are no longer as they were then. */
u64 pmcs_audit_controls(const struct pmcs_msr_cpu *state, u64 controls);
/* Errs on the side of suspicion, for an overflow's NMI may be on its way. */
bool pmcs_audit_suspects(struct pmcs_msr_cpu *state);
/* Can this value of a slot's counter not be the result of counting? It is safe in an NMI. */
bool pmcs_audit_overwritten(const struct pmcs_slot *slot, u64 value);

#endif /* PMCS_X86_AUDIT_H */
