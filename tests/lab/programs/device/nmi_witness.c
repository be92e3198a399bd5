// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts the NMIs that no handler has claimed, of which the kernel's log shows only ten. */
#include <linux/module.h>
#include <asm/nmi.h>

static unsigned int unclaimed;
module_param(unclaimed, uint, 0400);

static int witness(unsigned int type, struct pt_regs *regs)
{
	unclaimed++;
	return NMI_HANDLED;
}

static int join_handlers(void)
{
	return register_nmi_handler(NMI_UNKNOWN, witness, 0, KBUILD_MODNAME);
}

module_init(join_handlers);
MODULE_DESCRIPTION("Counts unclaimed NMIs");
MODULE_LICENSE("GPL");
