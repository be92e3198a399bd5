// SPDX-License-Identifier: GPL-2.0-or-later
// Stands in for a later module: its device answers every request with version 2.0.
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

static long give_version(struct file *file, unsigned int request, unsigned long argument)
{
	const struct {
		u32 size;
		u16 major;
		u16 minor;
	} version = { sizeof(version), 2, 0 };

	return copy_to_user((void __user *)argument, &version, sizeof(version)) ? -EFAULT : 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = give_version,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "pmcsample",
	.fops = &operations,
};
module_misc_device(device);
MODULE_DESCRIPTION("A device of another ABI");
MODULE_LICENSE("GPL");
