/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Branch records and precise samples, as the kernel's PMU drivers give them. */
#ifndef PMCS_RECORDS_H
#define PMCS_RECORDS_H

#include <linux/perf_event.h>

#include "cpu.h"

/* The most that pmcs_records_write() adds to a sample. */
#define PMCS_RECORDS_ROOM                                                             \
	(sizeof(struct pmcs_section) + PMCS_MAX_BRANCHES * sizeof(struct pmcs_branch) + \
	 sizeof(struct pmcs_load))

/* In perf's scale: the sample must name the very instruction. */
#define PMCS_NO_SKID 2

/* Asks the driver for what the event's flags call for. */
static inline void pmcs_records_request(struct perf_event_attr *attr, u32 flags,
					const struct pmcs_encoding *encoding)
{
	if (flags & PMCS_EVENT_BRANCHES) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		/* Recent kernels give no more branches than this. */
		attr->sample_max_stack = PMCS_MAX_BRANCHES;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY |
					   (attr->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER) |
					   (attr->exclude_kernel ? 0 : PERF_SAMPLE_BRANCH_KERNEL);
	}
	if (!(flags & PMCS_EVENT_PRECISE))
		return;
	attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
	if (encoding->flags & PMCS_ENCODING_IBS) {
		/* IBS cannot leave out a mode, so its samples are filtered afterwards. */
		attr->exclude_user = 0;
		attr->exclude_kernel = 0;
		return;
	}
	attr->precise_ip = PMCS_NO_SKID;
	attr->config1 = encoding->least_latency;
	/* Or PEBS would reload one period by itself, and could batch samples past our callback. */
	attr->wakeup_events = 1;
}

static inline void *pmcs_write_branches(const struct perf_branch_stack *stack,
					struct pmcs_section *section)
{
	u32 i, count = min_t(u64, stack->nr, PMCS_MAX_BRANCHES);
	struct pmcs_branch *branch = (struct pmcs_branch *)(section + 1);

	*section = (struct pmcs_section){ .size = sizeof(*section) + count * sizeof(*branch),
					  .type = PMCS_SECTION_BRANCHES };
	for (i = 0; i < count; i++, branch++) {
		const struct perf_branch_entry *entry = &stack->entries[i];

		branch->from = entry->from;
		branch->to = entry->to;
		branch->flags = (entry->mispred ? PMCS_BRANCH_MISPREDICTED : 0) |
				(entry->predicted ? PMCS_BRANCH_PREDICTED : 0);
	}
	return branch;
}

static inline bool pmcs_is_exact_load(const struct perf_sample_data *data, struct pt_regs *regs)
{
#ifdef PERF_EFLAGS_EXACT
	return regs->flags & PERF_EFLAGS_EXACT && data->sample_flags & PERF_SAMPLE_DATA_SRC &&
	       data->data_src.mem_op & PERF_MEM_OP_LOAD;
#else
	return false;
#endif
}

/* Only the fields that sample_flags names have been set. */
static inline void *pmcs_write_load(const struct perf_sample_data *data, struct pmcs_load *load)
{
	*load = (struct pmcs_load){
		.header = { .size = sizeof(*load), .type = PMCS_SECTION_LOAD },
		.address = data->sample_flags & PERF_SAMPLE_ADDR ? data->addr : 0,
		.source = data->data_src.val,
		.latency = data->sample_flags & PERF_SAMPLE_WEIGHT_TYPE ? data->weight.var1_dw : 0,
	};
	return load + 1;
}

/* Writes the sections for stream->records at `end`, and returns their end. Safe in an NMI. */
static inline void *pmcs_records_write(const struct pmcs_stream *stream, struct pt_regs *regs,
				       void *end)
{
	const struct perf_sample_data *data = stream->records;
	u32 flags = stream->event->flags;

	if (flags & PMCS_EVENT_BRANCHES && data->sample_flags & PERF_SAMPLE_BRANCH_STACK &&
	    data->br_stack)
		end = pmcs_write_branches(data->br_stack, end);
	if (flags & PMCS_EVENT_PRECISE && pmcs_is_exact_load(data, regs))
		end = pmcs_write_load(data, end);
	return end;
}

#endif /* PMCS_RECORDS_H */
