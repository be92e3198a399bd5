// SPDX-License-Identifier: GPL-2.0-or-later
/* When loaded, spins for a while in each kind of kernel context, in a function of that name. */
#include <linux/interrupt.h>
#include <linux/irq_work.h>
#include <linux/module.h>

/* The counts differ so that the compiler does not merge the functions. */
#define SPINNER(name) \
static noinline __noclone void name(void) \
{ \
	unsigned long turns = 1000000 + __LINE__; \
\
	asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "memory"); \
}

SPINNER(spin_in_task)
SPINNER(spin_without_preemption)
SPINNER(spin_without_interrupts)
SPINNER(spin_in_softirq)
SPINNER(spin_in_hardirq)

static void run_tasklet(struct tasklet_struct *unused)
{
	spin_in_softirq();
}

static void run_irq_work(struct irq_work *unused)
{
	spin_in_hardirq();
}

static DECLARE_TASKLET(tasklet, run_tasklet);
static struct irq_work work = IRQ_WORK_INIT_HARD(run_irq_work);

static int visit_contexts(void)
{
	spin_in_task();

	preempt_disable();
	spin_without_preemption();
	preempt_enable();

	local_irq_disable();
	spin_without_interrupts();
	irq_work_queue(&work);
	local_irq_enable();
	irq_work_sync(&work);

	tasklet_schedule(&tasklet);
	tasklet_kill(&tasklet);
	return 0;
}

module_init(visit_contexts);
MODULE_DESCRIPTION("Spins in each kernel context");
MODULE_LICENSE("GPL");
