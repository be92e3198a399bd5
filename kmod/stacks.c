// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/slab.h>

#include "arch.h"
#include "argument.h"
#include "records.h"
#include "runtimes.h"
#include "stacks.h"

#define KNOWN_FLAGS (PMCS_STACKS_NO_SLICES | PMCS_STACKS_WITH_TOP | PMCS_STACKS_WITH_RUNTIMES | \
		     PMCS_STACKS_WITH_PRECISE)
#define MAX_SHARE_OF_MEMORY 8
/* For a cycle clock whose rate is unknown. */
#define LIKELY_KHZ 3000000
#define LARGEST_PLAIN_SAMPLE \
	(sizeof(struct pmcs_sample) + sizeof(struct pmcs_values) + \
	 PMCS_MAX_EVENTS * sizeof(u64) + PMCS_RECORDS_ROOM)

static int complete_config(struct pmcs_stack_config *config)
{
	u64 most_bytes = (u64)totalram_pages() * PAGE_SIZE / MAX_SHARE_OF_MEMORY;

	if ((config->mode != PMCS_STACKS_FP && config->mode != PMCS_STACKS_UNWIND) ||
	    config->flags & ~KNOWN_FLAGS || config->reserved ||
	    (config->flags & PMCS_STACKS_WITH_RUNTIMES && config->mode != PMCS_STACKS_UNWIND) ||
	    config->depth > PMCS_MAX_DEPTH || config->slice_bytes > PMCS_MAX_SLICE_BYTES ||
	    !IS_ALIGNED(config->slice_bytes, 8))
		return -EINVAL;
	config->depth = config->depth ?: PMCS_DEFAULT_DEPTH;
	config->slice_bytes = config->slice_bytes ?: PMCS_DEFAULT_SLICE_BYTES;
	config->upload_bytes = config->upload_bytes ?: PMCS_DEFAULT_UPLOAD_BYTES;
	config->upload_bytes = min(config->upload_bytes, most_bytes);
	return 0;
}

static struct pmcs_stacks *create_stacks(const struct pmcs_stack_config *config)
{
	struct pmcs_stacks *stacks = kzalloc(sizeof(*stacks), GFP_KERNEL);

	if (!stacks)
		return NULL;
	stacks->cpus = alloc_percpu(struct pmcs_stacks_cpu);
	if (!stacks->cpus) {
		kfree(stacks);
		return NULL;
	}
	stacks->cycles_per_ms = pmcs_arch_cycles_khz() ?: LIKELY_KHZ;
	stacks->uses_tables = config->mode == PMCS_STACKS_UNWIND;
	stacks->user_depth = config->depth;
	stacks->kernel_depth = min_t(u32, config->depth, PMCS_MAX_KERNEL_DEPTH);
	stacks->frames_room = sizeof(struct pmcs_kernel_frames) + sizeof(struct pmcs_user_frames) +
			      (stacks->kernel_depth + stacks->user_depth) * sizeof(u64);
	if (PMCS_HAS_LINK_REGISTER && !stacks->uses_tables)
		stacks->frames_room += sizeof(struct pmcs_user_link);
	stacks->with_top = !PMCS_HAS_LINK_REGISTER && config->flags & PMCS_STACKS_WITH_TOP &&
			   !(config->flags & PMCS_STACKS_NO_SLICES);
	if (stacks->with_top)
		stacks->frames_room += sizeof(struct pmcs_user_top);
	stacks->with_precise = config->flags & PMCS_STACKS_WITH_PRECISE;
	stacks->with_runtimes = config->flags & PMCS_STACKS_WITH_RUNTIMES;
	if (stacks->with_runtimes)
		stacks->frames_room += PMCS_RUNTIME_ROOM;
	if (stacks->uses_tables && !(config->flags & PMCS_STACKS_NO_SLICES))
		stacks->slice_room = sizeof(struct pmcs_user_slice) + config->slice_bytes;
	pmcs_uploads_init(&stacks->uploads, config->upload_bytes);
	return stacks;
}

static bool create_caches(struct pmcs_stacks *stacks, const struct cpumask *cpus)
{
	unsigned int id;

	for_each_cpu(id, cpus) {
		struct pmcs_stacks_cpu *cpu = per_cpu_ptr(stacks->cpus, id);

		cpu->rules = kvzalloc_node(sizeof(*cpu->rules), GFP_KERNEL, cpu_to_node(id));
		if (!cpu->rules)
			return false;
	}
	return true;
}

struct pmcs_stacks *pmcs_stacks_create(void __user *argument, const struct cpumask *cpus)
{
	struct pmcs_stack_config config;
	struct pmcs_stacks *stacks;
	int err;

	/* The answer is written first, so that a bad pointer leaves nothing behind. */
	err = pmcs_argument_read(&config, sizeof(config), sizeof(config), argument) ?:
	      complete_config(&config) ?: pmcs_argument_write(argument, &config);
	if (err)
		return ERR_PTR(err);
	stacks = create_stacks(&config);
	if (stacks && (!stacks->uses_tables || create_caches(stacks, cpus)))
		return stacks;
	pmcs_stacks_destroy(stacks);
	return ERR_PTR(-ENOMEM);
}

void pmcs_stacks_destroy(struct pmcs_stacks *stacks)
{
	unsigned int id;

	if (!stacks)
		return;
	pmcs_uploads_destroy(&stacks->uploads);
	for_each_possible_cpu(id)
		kvfree(per_cpu_ptr(stacks->cpus, id)->rules);
	free_percpu(stacks->cpus);
	kfree(stacks);
}

size_t pmcs_stacks_largest_sample(const struct pmcs_stacks *stacks)
{
	return LARGEST_PLAIN_SAMPLE + stacks->frames_room + stacks->slice_room;
}

static int report_stats(struct pmcs_stacks *stacks, void __user *argument)
{
	struct pmcs_stack_stats stats;
	int err = pmcs_argument_read(&stats, sizeof(stats), sizeof(stats.size), argument);
	unsigned int id;

	if (err)
		return err;
	if (stats.reserved)
		return -EINVAL;
	stats = (struct pmcs_stack_stats){ .size = stats.size };
	for_each_possible_cpu(id) {
		const struct pmcs_stacks_cpu *cpu = per_cpu_ptr(stacks->cpus, id);

		stats.walked += READ_ONCE(cpu->whole);
		stats.cut += READ_ONCE(cpu->cut);
		stats.copied += READ_ONCE(cpu->copied);
	}
	stats.walked += stats.cut;
	return pmcs_uploads_count(&stacks->uploads, &stats) ?:
	       pmcs_argument_write(argument, &stats);
}

long pmcs_stacks_ioctl(struct pmcs_stacks *stacks, unsigned int request, void __user *argument)
{
	switch (request) {
	case PMCS_IOC_STACK_STATS:
		return stacks ? report_stats(stacks, argument) : -ENODATA;
	case PMCS_IOC_ADD_TABLE:
	case PMCS_IOC_DROP_TABLE:
	case PMCS_IOC_SET_RANGES:
	case PMCS_IOC_DROP_RANGES:
	case PMCS_IOC_SET_RUNTIME:
		if (!stacks)
			return -ENODATA;
		if (!stacks->uses_tables || (request == PMCS_IOC_SET_RUNTIME && !stacks->with_runtimes))
			return -EINVAL;
		return pmcs_uploads_change(&stacks->uploads, request, argument);
	default:
		return -ENOTTY;
	}
}
