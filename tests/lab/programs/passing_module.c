// SPDX-License-Identifier: GPL-2.0-or-later
// Spins when its parameter `turns` is written. It is as large as busy_module, so that one takes
// the place of the other.
#include <linux/module.h>
#include <linux/sched.h>

static noinline void passing_module_spin(long turns)
{
	for (; turns > 0; turns--)
		barrier();
}

static int set_passing_turns(const char *text, const struct kernel_param *param)
{
	long turns = 0;
	const int error = kstrtol(text, 10, &turns);

	passing_module_spin(turns);
	return error;
}

static const struct kernel_param_ops passing_ops = { .set = set_passing_turns };
module_param_cb(turns, &passing_ops, NULL, 0200);
MODULE_DESCRIPTION("Spends time in a module that comes and goes");
MODULE_LICENSE("GPL");
