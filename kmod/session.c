// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's life, through hotplug and suspend.
 *
 * Lock order: client->setup_lock, the hotplug lock, control_mutex, perf's locks.
 * Interrupts take none of them.
 */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/poll.h>
#include <linux/reboot.h>
#include <linux/slab.h>
#include <linux/suspend.h>

#include "session.h"
#include "stacks.h"

static DEFINE_MUTEX(control_mutex);
/* Under control_mutex. The device admits one session at a time. */
static struct pmcs_session *live_session;
static bool suspending;
static enum cpuhp_state hotplug_state;

void pmcs_control_lock(void)
{
	cpus_read_lock();
	mutex_lock(&control_mutex);
}

void pmcs_control_unlock(void)
{
	mutex_unlock(&control_mutex);
	cpus_read_unlock();
}

static u64 wanted_events(const struct pmcs_session *session)
{
	return session->started ? session->plan->groups[session->group] : 0;
}

static void switch_cpus(struct pmcs_session *session, u64 events)
{
	struct pmcs_cpu *cpu;

	pmcs_for_each_cpu(cpu, session)
		if (cpu->attached)
			pmcs_cpu_switch(cpu, events);
}

static void detach_cpus(struct pmcs_session *session)
{
	struct pmcs_cpu *cpu;

	pmcs_for_each_cpu(cpu, session)
		if (cpu->attached)
			pmcs_cpu_detach(cpu);
}

/* A failure shows in the statistics. It must not keep a CPU or the machine down. */
static void rejoin(struct pmcs_session *session, struct pmcs_cpu *cpu)
{
	u32 bad_event;

	if (!cpu->attached && !pmcs_cpu_attach(cpu, &bad_event))
		pmcs_cpu_switch(cpu, wanted_events(session));
}

static void resume_throttled(struct work_struct *work)
{
	struct pmcs_session *session = container_of(work, struct pmcs_session, resume_work.work);
	struct pmcs_cpu *cpu;

	pmcs_control_lock();
	if (session == live_session) {
		pmcs_for_each_cpu(cpu, session)
			if (pmcs_cpu_throttled(cpu))
				pmcs_cpu_switch(cpu, wanted_events(session));
	}
	pmcs_control_unlock();
}

static enum pmcs_reason attach_and_fit(struct pmcs_cpu *cpu, u32 *bad_event)
{
	enum pmcs_reason reason = pmcs_cpu_attach(cpu, bad_event);
	const u64 *groups = cpu->plan->groups;
	unsigned int group;

	/* Events in every group make all the unused groups alike. */
	for (group = 0; group < PMCS_MAX_GROUPS && !reason; group++)
		if (groups[group] && (!group || groups[group] != groups[group - 1]))
			reason = pmcs_cpu_fit(cpu, groups[group], bad_event);
	return reason;
}

static enum pmcs_reason attach_cpus(struct pmcs_session *session, u32 *bad_event)
{
	u64 uncounted = GENMASK_ULL(session->plan->event_count - 1, 0);
	struct pmcs_cpu *cpu;

	pmcs_for_each_cpu(cpu, session) {
		enum pmcs_reason reason;

		if (!cpu_online(cpu->id))
			continue;
		reason = attach_and_fit(cpu, bad_event);
		if (reason)
			return reason;
		uncounted &= ~cpu->countable;
	}
	if (!uncounted || !cpumask_intersects(session->plan->cpus, cpu_online_mask))
		return PMCS_REASON_NONE;
	*bad_event = __ffs64(uncounted);
	return PMCS_REASON_UNSUPPORTED_EVENT;
}

static enum pmcs_reason go_live(struct pmcs_session *session, u32 *bad_event)
{
	const struct pmcs_backend *backend = session->plan->backend;
	enum pmcs_reason reason = pmcs_backend_acquire(backend);

	if (reason)
		return reason;
	reason = attach_cpus(session, bad_event);
	if (reason || suspending)
		detach_cpus(session);
	if (reason)
		pmcs_backend_release(backend);
	else
		live_session = session;
	return reason;
}

/*
 * By now every CPU is detached, so no interrupt can reach the session or queue
 * anything new. What may be left is irq_work, which pmcs_cpu_destroy() waits for,
 * and then resume_work, which that may have queued. It finds the session no
 * longer live, and so does not look at the CPUs.
 */
static void free_session(struct pmcs_session *session)
{
	unsigned int id;

	for_each_cpu(id, session->plan->cpus)
		if (session->cpus[id])
			pmcs_cpu_destroy(session->cpus[id]);
	cancel_delayed_work_sync(&session->resume_work);
	pmcs_stacks_destroy(session->stacks);
	pmcs_plan_destroy(session->plan);
	kvfree(session);
}

static struct pmcs_session *allocate_session(struct pmcs_plan *plan, wait_queue_head_t *readers)
{
	struct pmcs_session *session = kvzalloc(struct_size(session, cpus, nr_cpu_ids), GFP_KERNEL);
	unsigned int id;

	if (!session) {
		pmcs_plan_destroy(plan);
		return NULL;
	}
	session->plan = plan;
	session->readers = readers;
	INIT_DELAYED_WORK(&session->resume_work, resume_throttled);
	for_each_cpu(id, plan->cpus) {
		session->cpus[id] = pmcs_cpu_create(id, plan, readers, &session->resume_work);
		if (!session->cpus[id]) {
			free_session(session);
			return NULL;
		}
	}
	return session;
}

struct pmcs_session *pmcs_session_create(struct pmcs_plan *plan, wait_queue_head_t *readers,
					 struct pmcs_config *outcome)
{
	struct pmcs_session *session = allocate_session(plan, readers);

	if (!session) {
		outcome->reason = PMCS_REASON_NO_MEMORY;
		return NULL;
	}
	pmcs_control_lock();
	outcome->reason = go_live(session, &outcome->bad_event);
	pmcs_control_unlock();
	if (!outcome->reason)
		return session;
	free_session(session);
	return NULL;
}

void pmcs_session_destroy(struct pmcs_session *session)
{
	pmcs_control_lock();
	live_session = NULL;
	detach_cpus(session);
	pmcs_backend_release(session->plan->backend);
	pmcs_control_unlock();
	free_session(session);
}

void pmcs_session_set_started(struct pmcs_session *session, bool started)
{
	pmcs_control_lock();
	if (started != session->started) {
		switch_cpus(session, started ? session->plan->groups[session->group] : 0);
		/* A reader that sees the stop also sees the last sample. */
		smp_store_release(&session->started, started);
	}
	pmcs_control_unlock();
	if (!started)
		wake_up_interruptible_poll(session->readers, EPOLLIN | EPOLLRDNORM);
}

int pmcs_session_select_group(struct pmcs_session *session, u32 group)
{
	if (group >= PMCS_MAX_GROUPS)
		return -EINVAL;
	group = array_index_nospec(group, PMCS_MAX_GROUPS);
	if (!session->plan->groups[group])
		return -EINVAL;
	pmcs_control_lock();
	session->group = group;
	if (session->started)
		switch_cpus(session, wanted_events(session));
	pmcs_control_unlock();
	return 0;
}

/* The hotplug core holds its own lock around these two. */
static int cpu_came_online(unsigned int id)
{
	mutex_lock(&control_mutex);
	if (live_session && live_session->cpus[id] && !suspending)
		rejoin(live_session, live_session->cpus[id]);
	mutex_unlock(&control_mutex);
	return 0;
}

static int cpu_going_offline(unsigned int id)
{
	mutex_lock(&control_mutex);
	if (live_session && live_session->cpus[id] && live_session->cpus[id]->attached)
		pmcs_cpu_detach(live_session->cpus[id]);
	mutex_unlock(&control_mutex);
	return 0;
}

/* Sleep wipes the counters, and the boot CPU gets no hotplug callback to tell us so. */
static void set_suspending(bool now_suspending)
{
	struct pmcs_cpu *cpu;

	pmcs_control_lock();
	suspending = now_suspending;
	if (live_session && suspending) {
		detach_cpus(live_session);
	} else if (live_session) {
		pmcs_for_each_cpu(cpu, live_session)
			if (cpu_online(cpu->id))
				rejoin(live_session, cpu);
	}
	pmcs_control_unlock();
}

static int power_changed(struct notifier_block *block, unsigned long action, void *unused)
{
	switch (action) {
	case PM_SUSPEND_PREPARE:
	case PM_HIBERNATION_PREPARE:
	case PM_RESTORE_PREPARE:
		set_suspending(true);
		return NOTIFY_OK;
	case PM_POST_SUSPEND:
	case PM_POST_HIBERNATION:
	case PM_POST_RESTORE:
		set_suspending(false);
		return NOTIFY_OK;
	default:
		return NOTIFY_DONE;
	}
}

/* A kernel started by kexec would take counters left running for firmware's. */
static int rebooting(struct notifier_block *block, unsigned long action, void *unused)
{
	set_suspending(true);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_changed };
static struct notifier_block reboot_notifier = { .notifier_call = rebooting };

int pmcs_sessions_init(void)
{
	int result = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "pmcsample:online",
					       cpu_came_online, cpu_going_offline);

	if (result < 0)
		return result;
	hotplug_state = result;
	result = register_pm_notifier(&power_notifier);
	if (result)
		goto remove_state;
	result = register_reboot_notifier(&reboot_notifier);
	if (result)
		goto unregister_power;
	return 0;

unregister_power:
	unregister_pm_notifier(&power_notifier);
remove_state:
	cpuhp_remove_state_nocalls(hotplug_state);
	return result;
}

void pmcs_sessions_exit(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&power_notifier);
	cpuhp_remove_state_nocalls(hotplug_state);
}
