// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes user memory as slow for an NMI to read as a device's: a microsecond a byte. */
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/module.h>

static int dawdle(struct kprobe *probe, struct pt_regs *regs)
{
	unsigned long bytes = regs_get_kernel_argument(regs, 2);

	while (bytes--)
		udelay(1);
	return 0;
}

static struct kprobe probe = { .symbol_name = "copy_from_user_nmi", .pre_handler = dawdle };

static int slow_down(void)
{
	return register_kprobe(&probe);
}

module_init(slow_down);
MODULE_DESCRIPTION("Slows reads of user memory in NMIs");
MODULE_LICENSE("GPL");
