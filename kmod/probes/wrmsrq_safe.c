// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/types.h>
#include <asm/msr.h>

const void *const probe = wrmsrq_safe;
