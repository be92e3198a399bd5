// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An overflow that is served along with another may raise an NMI of its own, which then
 * finds nothing. Or it may not, for NMIs that fall together merge. So a debt must lapse
 * as soon as its NMI can no longer come, or it would swallow one that is not ours.
 *
 * An ordinary interrupt cannot overtake an NMI that is pending, so irq_work settles the
 * debt. Where interrupts stay off, as in a hang, later NMIs show that it has lapsed.
 */
#include <linux/delay.h>

#include "arch.h"
#include "debt.h"

#define MAX_OWED 3
/* How long after its overflow an NMI can come on AMD. */
#define LAG_US 50
/* A gap between NMIs that only a preempted vCPU fills with one lag, and not thrice in a row. */
#define AGING_US 500
#define MAX_AGE 3
/* The kernel's AMD driver allows the same. */
#define MAX_WAIT_US 100000

static bool served_within(const struct pmcs_debt *debt, u64 microseconds)
{
	return debt->served_at &&
	       get_cycles() - debt->served_at < tsc_khz * microseconds / USEC_PER_MSEC;
}

/* An NMI that is served meanwhile keeps the debt standing, and asks for another settlement. */
static void settle(struct irq_work *work)
{
	struct pmcs_debt *debt = container_of(work, struct pmcs_debt, settlement);
	unsigned int servings = READ_ONCE(debt->servings);

	if (debt->lags && pmcs_debt_stands(debt))
		pmcs_linger_for_nmi();
	WRITE_ONCE(debt->settled, servings);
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

/* Without a lag, an owed NMI is pending, and comes before the next instruction. */
static bool has_moved_on(const struct pmcs_debt *debt, struct pt_regs *regs)
{
	return debt->ip && debt->ip != regs->ip;
}

/* An owed NMI may find a new overflow, whose own NMI is then owed in its place. */
void pmcs_debt_update(struct pmcs_debt *debt, struct pt_regs *regs, int served)
{
	if (debt->lags && !served_within(debt, AGING_US))
		debt->age++;
	if (!pmcs_debt_stands(debt) || debt->age >= MAX_AGE || has_moved_on(debt, regs))
		debt->owed = 0;
	if (served > 1)
		debt->age = 0;
	debt->owed = min_t(unsigned int, debt->owed + served - 1, MAX_OWED);
	debt->ip = !debt->lags && pmcs_arch_irqs_were_off(regs) ? regs->ip : 0;
	WRITE_ONCE(debt->servings, debt->servings + 1);
	if (debt->owed)
		irq_work_queue(&debt->settlement);
}

bool pmcs_debt_claim(struct pmcs_debt *debt, struct pt_regs *regs)
{
	if (pmcs_debt_stands(debt) && !has_moved_on(debt, regs) &&
	    (!debt->lags || served_within(debt, MAX_WAIT_US))) {
		debt->owed--;
		return true;
	}
	debt->owed = 0;
	/* Another source's NMI may have got in first, and had us serve the overflow. */
	if (!served_within(debt, LAG_US))
		return false;
	debt->served_at = 0;
	return true;
}
