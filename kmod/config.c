// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns an untrusted pmcs_config into a plan. */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "config.h"

#define SESSION_FLAGS (PMCS_CONFIG_VALUES | PMCS_CONFIG_HOST_ONLY)
#define EVENT_MODES (PMCS_EVENT_USER | PMCS_EVENT_KERNEL)
#define EVENT_FLAGS \
	(EVENT_MODES | PMCS_EVENT_COUNT_ONLY | PMCS_EVENT_EXACT_PERIOD | PMCS_EVENT_RECORDS)
#define ENCODING_FLAGS (PMCS_ENCODING_VALID | PMCS_ENCODING_PAIRED | PMCS_ENCODING_IBS)

int pmcs_reason_errno(enum pmcs_reason reason)
{
	switch (reason) {
	case PMCS_REASON_NONE:
		return 0;
	case PMCS_REASON_COUNTERS_BUSY:
	case PMCS_REASON_FIRMWARE:
		return -EBUSY;
	case PMCS_REASON_NO_COUNTER:
		return -ENOSPC;
	case PMCS_REASON_UNSUPPORTED_EVENT:
	case PMCS_REASON_ERRATUM:
	case PMCS_REASON_NEEDS_DRIVER:
		return -EOPNOTSUPP;
	case PMCS_REASON_BAD_ENCODING:
	case PMCS_REASON_BAD_EVENT:
	case PMCS_REASON_BAD_FILTER:
	case PMCS_REASON_BAD_CONFIG:
		return -EINVAL;
	case PMCS_REASON_NO_MEMORY:
		return -ENOMEM;
	default:
		return -ENODEV;
	}
}

static int refuse(struct pmcs_config *config, enum pmcs_reason reason)
{
	config->reason = reason;
	return pmcs_reason_errno(reason);
}

static bool is_one_rate(u32 frequency, u64 period)
{
	return !frequency != !period && frequency <= PMCS_MAX_FREQUENCY && period <= PMCS_MAX_PERIOD;
}

bool pmcs_rate_is_valid(const struct pmcs_event *event, const struct pmcs_rate *rate)
{
	return !rate->reserved && is_one_rate(rate->frequency, rate->period) &&
	       (rate->frequency ? event->frequency : event->period);
}

static bool pace_is_valid(const struct pmcs_event *event)
{
	if (event->flags & PMCS_EVENT_EXACT_PERIOD && !event->period)
		return false;
	if (event->flags & PMCS_EVENT_COUNT_ONLY)
		return !event->frequency && !event->period && !(event->flags & PMCS_EVENT_RECORDS);
	return is_one_rate(event->frequency, event->period);
}

static enum pmcs_reason check_encoding(const struct pmcs_backend *backend,
				       const struct pmcs_encoding *encoding, bool precise)
{
	if (!precise && (encoding->flags & PMCS_ENCODING_IBS || encoding->least_latency))
		return PMCS_REASON_BAD_ENCODING;
	if (encoding->flags & ~ENCODING_FLAGS ||
	    memchr_inv(encoding->reserved, 0, sizeof(encoding->reserved)))
		return PMCS_REASON_BAD_ENCODING;
	if (encoding->flags & PMCS_ENCODING_VALID && backend->check)
		return backend->check(encoding);
	return PMCS_REASON_NONE;
}

static enum pmcs_reason check_event(const struct pmcs_backend *backend,
				    const struct pmcs_event *event)
{
	enum pmcs_reason reason = PMCS_REASON_NONE;
	unsigned int type;

	if (event->flags & ~EVENT_FLAGS || !(event->flags & EVENT_MODES) || !event->groups ||
	    event->reserved || !pace_is_valid(event))
		return PMCS_REASON_BAD_EVENT;
	if (event->flags & PMCS_EVENT_RECORDS && !backend->has_records)
		return PMCS_REASON_NEEDS_DRIVER;
	for (type = 0; type < PMCS_MAX_CORE_TYPES && !reason; type++)
		reason = check_encoding(backend, &event->encodings[type],
					event->flags & PMCS_EVENT_PRECISE);
	return reason;
}

static int read_events(struct pmcs_plan *plan, struct pmcs_config *config)
{
	const char __user *from = u64_to_user_ptr(config->events);
	unsigned int i, group;

	for (i = 0; i < config->event_count; i++, from += config->event_size) {
		struct pmcs_event *event = &plan->events[i];
		int err = copy_struct_from_user(event, sizeof(*event), from, config->event_size);

		if (!err)
			err = refuse(config, check_event(plan->backend, event));
		if (err) {
			config->bad_event = i;
			return err;
		}
		if (event->flags & PMCS_EVENT_RECORDS)
			plan->with_records = true;
		if (event->flags & PMCS_EVENT_PRECISE)
			plan->selective = true;
		for (group = 0; group < PMCS_MAX_GROUPS; group++)
			if (event->groups & BIT_ULL(group))
				plan->groups[group] |= BIT_ULL(i);
	}
	plan->event_count = config->event_count;
	return 0;
}

/* Bits for CPUs that cannot exist are ignored, as sched_setaffinity() does. */
static int read_cpus(struct pmcs_plan *plan, struct pmcs_config *config)
{
	const u8 __user *mask = u64_to_user_ptr(config->cpu_mask);
	unsigned int cpu;
	u8 byte;

	if (!config->cpu_mask_bytes) {
		cpumask_copy(plan->cpus, cpu_present_mask);
		return 0;
	}
	for_each_possible_cpu(cpu) {
		if (cpu / 8 >= config->cpu_mask_bytes)
			break;
		if (get_user(byte, mask + cpu / 8))
			return -EFAULT;
		if (byte & BIT(cpu % 8))
			cpumask_set_cpu(cpu, plan->cpus);
	}
	return cpumask_empty(plan->cpus) ? refuse(config, PMCS_REASON_BAD_FILTER) : 0;
}

static int size_rings(struct pmcs_plan *plan, struct pmcs_config *config)
{
	u32 bytes = config->ring_bytes ?: PMCS_DEFAULT_RING_BYTES;

	if (!is_power_of_2(bytes) || bytes < PMCS_MIN_RING_BYTES || bytes > PMCS_MAX_RING_BYTES ||
	    config->wakeup_bytes > bytes / 2)
		return refuse(config, PMCS_REASON_BAD_CONFIG);
	if ((u64)cpumask_weight(plan->cpus) * (bytes >> PAGE_SHIFT) > totalram_pages() / 8)
		return refuse(config, PMCS_REASON_NO_MEMORY);
	plan->ring_bytes = bytes;
	plan->wakeup_bytes = config->wakeup_bytes ?: bytes / 4;
	return 0;
}

static int fill_plan(struct pmcs_plan *plan, struct pmcs_config *config)
{
	plan->backend = pmcs_backend_find(config->backend);
	if (!plan->backend)
		return refuse(config, PMCS_REASON_NO_BACKEND);
	if (config->flags & ~SESSION_FLAGS || config->reserved || !config->event_count ||
	    config->event_count > (plan->backend->counts_time ? 1 : PMCS_MAX_EVENTS) ||
	    config->event_size < sizeof(struct pmcs_event) || config->event_size > PAGE_SIZE)
		return refuse(config, PMCS_REASON_BAD_CONFIG);
	if (config->tgid_count > PMCS_MAX_TGIDS)
		return refuse(config, PMCS_REASON_BAD_FILTER);
	plan->with_values = config->flags & PMCS_CONFIG_VALUES;
	plan->host_only = config->flags & PMCS_CONFIG_HOST_ONLY;
	if (plan->host_only && config->backend == PMCS_BACKEND_MSR)
		return refuse(config, PMCS_REASON_NEEDS_DRIVER);
	plan->selective = config->tgid_count || config->cgroup_id || plan->backend->counts_time;
	return read_events(plan, config) ?: read_cpus(plan, config) ?: size_rings(plan, config) ?:
	       pmcs_filter_init(&plan->filter, config);
}

struct pmcs_plan *pmcs_plan_create(struct pmcs_config *config)
{
	struct pmcs_plan *plan = kvzalloc(sizeof(*plan), GFP_KERNEL);
	int err;

	if (!plan || !zalloc_cpumask_var(&plan->cpus, GFP_KERNEL)) {
		kvfree(plan);
		return ERR_PTR(refuse(config, PMCS_REASON_NO_MEMORY));
	}
	err = fill_plan(plan, config);
	if (err) {
		pmcs_plan_destroy(plan);
		return ERR_PTR(err);
	}
	config->ring_bytes = plan->ring_bytes;
	return plan;
}

void pmcs_plan_destroy(struct pmcs_plan *plan)
{
	free_cpumask_var(plan->cpus);
	kvfree(plan);
}
