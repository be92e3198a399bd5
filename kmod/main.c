// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>

#include "device.h"
#include "frames.h"
#include "session.h"

static int __init pmcs_init(void)
{
	int err;

	pmcs_arch_prepare_frames();
	err = pmcs_sessions_init();
	if (err)
		return err;
	err = pmcs_device_init();
	if (err)
		pmcs_sessions_exit();
	return err;
}

/* An open or mapped device pins the module, so no session is left by now. */
static void __exit pmcs_exit(void)
{
	pmcs_device_exit();
	pmcs_sessions_exit();
}

module_init(pmcs_init);
module_exit(pmcs_exit);

MODULE_DESCRIPTION("Samples hardware events into per-CPU rings");
MODULE_LICENSE("GPL");
