// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/bsearch.h>
#include <linux/sort.h>
#include <linux/uaccess.h>

#include "filter.h"

static int compare_tgids(const void *left, const void *right)
{
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return (a > b) - (a < b);
}

int pmcs_filter_init(struct pmcs_filter *filter, const struct pmcs_config *config)
{
	u32 count = config->tgid_count;

	if (count &&
	    copy_from_user(filter->tgids, u64_to_user_ptr(config->tgids), count * sizeof(u32)))
		return -EFAULT;
	sort(filter->tgids, count, sizeof(u32), compare_tgids, NULL);
	filter->tgid_count = count;
	filter->cgroup_id = config->cgroup_id;
	return 0;
}

/* Looks down from the root, so that a user's deep nesting cannot lengthen an NMI. */
static bool is_under(struct task_struct *task, u64 id)
{
	struct cgroup *cgroup = pmcs_task_cgroup(task);
	int level;

	for (level = 0; level <= min(cgroup->level, PMCS_MAX_CGROUP_DEPTH); level++)
		if (cgroup_id(cgroup_ancestor(cgroup, level)) == id)
			return true;
	return false;
}

bool pmcs_filter_accepts(const struct pmcs_filter *filter, struct task_struct *task)
{
	u32 tgid = task->tgid;

	if (filter->tgid_count &&
	    !__inline_bsearch(&tgid, filter->tgids, filter->tgid_count, sizeof(u32), compare_tgids))
		return false;
	return !filter->cgroup_id || is_under(task, filter->cgroup_id);
}
