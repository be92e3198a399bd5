// SPDX-License-Identifier: GPL-2.0-or-later
// Spins in its own function for as many turns as are written to its parameter `turns`.
#include <linux/module.h>
#include <linux/sched.h>

static noinline void busy_module_spin(void)
{
	for (int turn = 0; turn < 100000; turn++)
		barrier();
}

static int set_turns(const char *text, const struct kernel_param *param)
{
	long turns = 0;
	const int error = kstrtol(text, 10, &turns);

	for (; turns > 0; turns -= 100000) {
		busy_module_spin();
		cond_resched();
	}
	return error;
}

static const struct kernel_param_ops turns_ops = { .set = set_turns };
module_param_cb(turns, &turns_ops, NULL, 0200);
MODULE_DESCRIPTION("Spends time in a loadable module");
MODULE_LICENSE("GPL");
