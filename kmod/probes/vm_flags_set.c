// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>

const void *const probe = vm_flags_set;
