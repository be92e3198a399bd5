// SPDX-License-Identifier: GPL-2.0-or-later
/* When loaded, keeps interrupts off for a while, during which the NMI button is pressed 60 times. */
#include <linux/module.h>
#include <asm/processor.h>

/* As in lab_calls.h. */
#define LAB_FOREIGN_NMI 0x4c414205

static int hang(void)
{
	local_irq_disable();
	for (int press = 0; press < 60; press++) {
		unsigned long turns = 500000;

		asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "memory");
		cpuid_eax(LAB_FOREIGN_NMI);
	}
	local_irq_enable();
	return 0;
}

module_init(hang);
MODULE_DESCRIPTION("Raises NMIs with interrupts off");
MODULE_LICENSE("GPL");
