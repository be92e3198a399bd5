/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the user's registers are when an NMI interrupts the kernel. It is safe in an NMI. */
#ifndef PMCS_X86_ENTRY_H
#define PMCS_X86_ENTRY_H

#include <asm/ptrace.h>

/*
 * The kernel may be pushing or popping them. Those whose slots lie below its stack
 * pointer are then in the CPU, and their slots are stale.
 */
struct pmcs_user_state {
	const struct pt_regs *live;
	const struct pt_regs *saved;
	unsigned long live_below; /* an offset in struct pt_regs */
	unsigned long pc;
	unsigned long sp;
};

/* Returns false for the few instructions at which they cannot be told. */
bool pmcs_entry_find_user(struct pt_regs *regs, struct pmcs_user_state *state);
/* Is this the code that enters or leaves the kernel, outside any call that it makes? */
bool pmcs_entry_is_outermost(struct pt_regs *regs);

#endif /* PMCS_X86_ENTRY_H */
