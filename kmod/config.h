/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_CONFIG_H
#define PMCS_CONFIG_H

#include <linux/cpumask.h>
#include <pmcsample/abi.h>

#include "backend.h"
#include "filter.h"

#define PMCS_EVENT_RECORDS (PMCS_EVENT_BRANCHES | PMCS_EVENT_PRECISE)

/* A checked copy of a pmcs_config and of all that it points to. It never changes. */
struct pmcs_plan {
	const struct pmcs_backend *backend;
	bool with_values;
	bool host_only;
	bool with_records; /* some event is precise or has branches */
	bool selective; /* some samples may be unwanted */
	struct pmcs_filter filter;
	u32 ring_bytes;
	u32 wakeup_bytes;
	cpumask_var_t cpus;
	u64 groups[PMCS_MAX_GROUPS]; /* the events of each */
	unsigned int event_count;
	struct pmcs_event events[PMCS_MAX_EVENTS];
};

/* Returns an ERR_PTR on failure. Sets the output fields of config. */
struct pmcs_plan *pmcs_plan_create(struct pmcs_config *config);
void pmcs_plan_destroy(struct pmcs_plan *plan);

/* May this event of a plan be given that rate? */
bool pmcs_rate_is_valid(const struct pmcs_event *event, const struct pmcs_rate *rate);

int pmcs_reason_errno(enum pmcs_reason reason);

#endif /* PMCS_CONFIG_H */
