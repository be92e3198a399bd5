/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Selects samples by their task's process and cgroup. */
#ifndef PMCS_FILTER_H
#define PMCS_FILTER_H

#include <linux/cgroup.h>
#include <pmcsample/abi.h>

struct pmcs_filter {
	u32 tgid_count;
	u64 cgroup_id;
	u32 tgids[PMCS_MAX_TGIDS]; /* sorted */
};

/* The caller has checked config->tgid_count. */
int pmcs_filter_init(struct pmcs_filter *filter, const struct pmcs_config *config);

/* These need interrupts off, which keeps the task's cgroup from being freed. */
bool pmcs_filter_accepts(const struct pmcs_filter *filter, struct task_struct *task);

static inline struct cgroup *pmcs_task_cgroup(struct task_struct *task)
{
	return rcu_dereference_sched(task->cgroups)->dfl_cgrp;
}

#endif /* PMCS_FILTER_H */
