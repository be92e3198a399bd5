// SPDX-License-Identifier: GPL-2.0-or-later
/* A module that does on loading what the lab must notice. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

static char *how = "";
module_param(how, charp, 0);

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

/* The compiler must not see what becomes of the block. */
static noinline char *allocate(void)
{
	char *block = kzalloc(64, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(block);
	return block;
}

static int __init misbehave(void)
{
	int i;

	if (!strcmp(how, "warn")) {
		WARN_ON(1);
	} else if (!strcmp(how, "panic")) {
		panic("as asked");
	} else if (!strcmp(how, "invert")) {
		lock_both(&first, &second);
		lock_both(&second, &first);
	} else if (!strcmp(how, "overrun")) {
		char *block = allocate();

		pr_info("read %d\n", block[64]);
		kfree(block);
	} else if (!strcmp(how, "leak")) {
		for (i = 0; i < 16; i++)
			allocate();
	}
	return 0;
}
module_init(misbehave);

MODULE_DESCRIPTION("Misbehaves on request");
MODULE_LICENSE("GPL");
