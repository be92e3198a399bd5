// SPDX-License-Identifier: GPL-2.0-or-later
/* Another driver's NMI handler, which takes 40 microseconds to find that an NMI is not its own. */
#include <linux/delay.h>
#include <linux/module.h>
#include <asm/nmi.h>

static int dawdle(unsigned int type, struct pt_regs *regs)
{
	udelay(40);
	return NMI_DONE;
}

static int join_handlers(void)
{
	return register_nmi_handler(NMI_LOCAL, dawdle, 0, KBUILD_MODNAME);
}

module_init(join_handlers);
MODULE_DESCRIPTION("Slows every NMI");
MODULE_LICENSE("GPL");
