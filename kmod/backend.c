// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/stddef.h>

#include "backend.h"

const struct pmcs_backend *pmcs_backend_find(u32 id)
{
	switch (id) {
#ifdef CONFIG_X86_64
	case PMCS_BACKEND_MSR:
		return &pmcs_backend_msr;
#endif
	case PMCS_BACKEND_KERNEL:
		return &pmcs_backend_kernel;
	case PMCS_BACKEND_TIMER:
		return &pmcs_backend_timer;
	default:
		return NULL;
	}
}
