/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The NMIs that may still come for overflows which have been served. One a CPU. */
#ifndef PMCS_X86_DEBT_H
#define PMCS_X86_DEBT_H

#include <linux/irq_work.h>
#include <asm/ptrace.h>
#include <asm/tsc.h>

struct pmcs_debt {
	bool lags; /* the CPU delivers NMIs late, as AMD's do */
	bool owed; /* never more than one, for pending NMIs merge */
	unsigned int servings; /* counts the NMIs that have added to a debt or kept it */
	unsigned int settled; /* `servings` when a settlement began; all else is the NMI's */
	unsigned long ip; /* where the last came, if interrupts were off; else 0 */
	cycles_t served_at; /* with a lag, until the NMI after it has been claimed; else 0 */
	struct irq_work settlement;
};

void pmcs_debt_init(struct pmcs_debt *debt, bool lags);
/* Once no more overflows are served: sleeps until no late NMI can come on any CPU. */
void pmcs_debt_await(struct pmcs_debt __percpu *debts);

/* These are for the NMI. */
bool pmcs_debt_stands(const struct pmcs_debt *debt, struct pt_regs *regs);
void pmcs_debt_update(struct pmcs_debt *debt, struct pt_regs *regs, int served);
/* Is an NMI that found no overflow ours? */
bool pmcs_debt_claim(struct pmcs_debt *debt, struct pt_regs *regs);

static inline void pmcs_debt_note(struct pmcs_debt *debt, struct pt_regs *regs, int served)
{
	if (unlikely(served > 1 || debt->owed))
		pmcs_debt_update(debt, regs, served);
	if (debt->lags)
		debt->served_at = get_cycles();
}

/*
 * Lets an NMI arrive that is on its way, in some thousands of cycles. They are turns
 * and not a time, for a preempted vCPU's time passes while its NMI makes no headway.
 */
static inline void pmcs_linger_for_nmi(void)
{
	for (unsigned int turn = 0; turn < 2048; turn++)
		barrier();
}

#endif /* PMCS_X86_DEBT_H */
