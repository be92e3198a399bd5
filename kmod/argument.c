// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/minmax.h>
#include <linux/uaccess.h>

#include "argument.h"

int pmcs_argument_read(void *to, u32 our_size, u32 least_size, const void __user *from)
{
	u32 size;
	int err;

	if (get_user(size, (const u32 __user *)from))
		return -EFAULT;
	if (size < least_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(to, our_size, from, size);
	/* Another thread may have changed the field since it was checked. */
	*(u32 *)to = min(size, our_size);
	return err;
}

int pmcs_argument_write(void __user *to, const void *from)
{
	return copy_to_user(to, from, *(const u32 *)from) ? -EFAULT : 0;
}
