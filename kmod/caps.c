// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cpumask.h>
#include <linux/string.h>

#include "arch.h"
#include "backend.h"
#include "caps.h"
#include "session.h"

static void probe_backend(unsigned int id, struct pmcs_backend_caps *caps)
{
	const struct pmcs_backend *backend = pmcs_backend_find(id);

	if (!backend) {
		caps->reason = PMCS_REASON_NO_BACKEND;
		return;
	}
	caps->min_period = backend->min_period();
	caps->reason = pmcs_backend_acquire(backend);
	if (!caps->reason)
		pmcs_backend_release(backend);
}

void pmcs_caps_probe(struct pmcs_caps *caps)
{
	unsigned int id;

	memset(caps, 0, sizeof(*caps));
	caps->size = sizeof(*caps);
	caps->cpu_limit = nr_cpu_ids;
	caps->select_mask = pmcs_arch_select_mask();
	if (IS_ENABLED(CONFIG_PREEMPT_COUNT))
		caps->flags |= PMCS_CAP_PREEMPT_TRACKED;

	pmcs_session_lock();
	pmcs_arch_describe(caps);
	for (id = 0; id < PMCS_MAX_BACKENDS; id++)
		probe_backend(id, &caps->backends[id]);
	pmcs_session_unlock();
}
