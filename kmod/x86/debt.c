// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An overflow that is served along with another may raise an NMI of its own, which then
 * finds nothing. Or it may not, for NMIs that fall together merge. So a debt must lapse
 * as soon as its NMI can no longer come, or it would swallow one that is not ours.
 *
 * By the end of our handler an owed NMI is pending, so it comes before the next
 * instruction. The debt lapses when irq_work gets to run or, where interrupts stay off
 * as in a hang, when the CPU is seen at another instruction.
 */
#include <linux/delay.h>

#include "arch.h"
#include "debt.h"

/* How long after its overflow an NMI can come on AMD. */
#define LAG_US 50

static bool is_within_lag(const struct pmcs_debt *debt)
{
	return debt->served_at &&
	       get_cycles() - debt->served_at < (u64)tsc_khz * LAG_US / USEC_PER_MSEC;
}

/* An NMI that is served meanwhile keeps the debt standing, and asks for another settlement. */
static void settle(struct irq_work *work)
{
	struct pmcs_debt *debt = container_of(work, struct pmcs_debt, settlement);

	WRITE_ONCE(debt->settled, READ_ONCE(debt->servings));
}

void pmcs_debt_init(struct pmcs_debt *debt, bool lags)
{
	*debt = (struct pmcs_debt){ .lags = lags, .settlement = IRQ_WORK_INIT_HARD(settle) };
}

void pmcs_debt_await(struct pmcs_debt __percpu *debts)
{
	unsigned int id;

	for_each_possible_cpu(id)
		irq_work_sync(&per_cpu_ptr(debts, id)->settlement);
	usleep_range(LAG_US, 2 * LAG_US);
}

bool pmcs_debt_stands(const struct pmcs_debt *debt, struct pt_regs *regs)
{
	return debt->owed && debt->servings != READ_ONCE(debt->settled) &&
	       (!debt->ip || debt->ip == regs->ip);
}

/* An owed NMI may find a new overflow, whose own NMI is then owed in its place. */
void pmcs_debt_update(struct pmcs_debt *debt, struct pt_regs *regs, int served)
{
	debt->owed = served > 1 || pmcs_debt_stands(debt, regs);
	if (!debt->owed)
		return;
	debt->ip = pmcs_arch_irqs_were_off(regs) ? regs->ip : 0;
	WRITE_ONCE(debt->servings, debt->servings + 1);
	irq_work_queue(&debt->settlement);
	if (debt->lags)
		pmcs_linger_for_nmi();
}

bool pmcs_debt_claim(struct pmcs_debt *debt, struct pt_regs *regs)
{
	bool owed = pmcs_debt_stands(debt, regs);

	debt->owed = false;
	if (owed)
		return true;
	/* It was slower still, or another source's got in first and had us serve the overflow. */
	if (!is_within_lag(debt))
		return false;
	debt->served_at = 0;
	return true;
}
