/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ioctl arguments: structures that begin with their own size, and may grow. */
#ifndef PMCS_ARGUMENT_H
#define PMCS_ARGUMENT_H

#include <linux/types.h>

/* Leaves in the copy's size field how many bytes both sides know. */
int pmcs_argument_read(void *to, u32 our_size, u32 least_size, const void __user *from);

/* Writes as many bytes as the size field says. */
int pmcs_argument_write(void __user *to, const void *from);

#endif /* PMCS_ARGUMENT_H */
