// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's life, through hotplug and suspend.
 *
 * Lock order, outermost first. Interrupts take none of them.
 *
 *   client->setup_lock, or the PM core's system_transition_mutex
 *   session_mutex	a session coming and going; creating and releasing perf events;
 *			hooking the scheduler
 *   the hotplug lock	for reading, or for writing in the two hotplug callbacks
 *   control_mutex	what runs on each CPU
 *   perf's contexts	enabling, disabling and reading its events
 *
 * Perf may take the hotplug lock itself when it creates or releases an event. So that
 * is never done under it, and the hotplug callbacks leave it to tidy_work.
 */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/poll.h>
#include <linux/reboot.h>
#include <linux/slab.h>
#include <linux/suspend.h>
#include <linux/workqueue.h>

#include "session.h"
#include "stacks.h"
#include "waits.h"

#define AUDIT_INTERVAL (HZ / 2)

static DEFINE_MUTEX(session_mutex);
static DEFINE_MUTEX(control_mutex);
/* Written under both locks. The device admits one session at a time. */
static struct pmcs_session *live_session;
/* Under session_mutex. */
static bool suspending;
static enum cpuhp_state hotplug_state;

/* Both are unbound, so that a real-time task which fills a CPU cannot hold them up. */
static void tidy_cpus(struct work_struct *work);
static void audit_cpus(struct work_struct *work);
static DECLARE_WORK(tidy_work, tidy_cpus);
static DECLARE_DELAYED_WORK(audit_work, audit_cpus);

void pmcs_session_lock(void)
{
	mutex_lock(&session_mutex);
}

void pmcs_session_unlock(void)
{
	mutex_unlock(&session_mutex);
}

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

static void audit_later(const struct pmcs_session *session)
{
	if (session->started && session->plan->backend->looks_disturbed)
		queue_delayed_work(system_unbound_wq, &audit_work, AUDIT_INTERVAL);
}

static void audit_cpus(struct work_struct *work)
{
	struct pmcs_cpu *cpu;

	pmcs_control_lock();
	if (live_session && live_session->plan->backend->looks_disturbed) {
		pmcs_for_each_cpu(cpu, live_session)
			pmcs_cpu_audit(cpu);
		audit_later(live_session);
	}
	pmcs_control_unlock();
}

/* The functions from here to go_live() need the session lock. */
static void leave_cpus(struct pmcs_session *session)
{
	struct pmcs_cpu *cpu;

	pmcs_control_lock();
	pmcs_for_each_cpu(cpu, session)
		if (cpu->attached)
			pmcs_cpu_detach(cpu);
	pmcs_control_unlock();
	pmcs_for_each_cpu(cpu, session)
		pmcs_cpu_close(cpu);
}

/* Sets up a CPU if it is online and detached. One that goes offline meanwhile is left out. */
static enum pmcs_reason join_cpu(struct pmcs_session *session, struct pmcs_cpu *cpu, u32 *bad_event)
{
	enum pmcs_reason reason;
	bool attached, online;

	pmcs_control_lock();
	attached = cpu->attached;
	online = cpu_online(cpu->id);
	if (online && !attached)
		pmcs_cpu_identify(cpu);
	pmcs_control_unlock();
	if (attached)
		return PMCS_REASON_NONE;
	/* Perf's events do not survive their CPU's absence. */
	pmcs_cpu_close(cpu);
	if (!online)
		return PMCS_REASON_NONE;
	reason = pmcs_cpu_open(cpu, bad_event);

	pmcs_control_lock();
	cpu->failure = cpu->unplugged ? PMCS_REASON_NONE : reason ?: pmcs_cpu_attach(cpu);
	if (cpu->attached)
		pmcs_cpu_switch(cpu, wanted_events(session));
	pmcs_control_unlock();
	if (cpu->failure)
		pmcs_cpu_close(cpu);
	return cpu->failure;
}

/* A failure shows in the statistics. It must not keep the other CPUs out. */
static void rejoin_cpus(struct pmcs_session *session)
{
	struct pmcs_cpu *cpu;
	u32 bad_event;

	pmcs_for_each_cpu(cpu, session)
		join_cpu(session, cpu, &bad_event);
}

static void tidy_cpus(struct work_struct *work)
{
	pmcs_session_lock();
	if (live_session && !suspending)
		rejoin_cpus(live_session);
	pmcs_session_unlock();
}

static enum pmcs_reason fit_groups(struct pmcs_cpu *cpu, u32 *bad_event)
{
	enum pmcs_reason reason = PMCS_REASON_NONE;
	const u64 *groups = cpu->plan->groups;
	unsigned int group;

	pmcs_control_lock();
	/* Events in every group make all the unused groups alike. */
	for (group = 0; group < PMCS_MAX_GROUPS && cpu->attached && !reason; group++)
		if (groups[group] && (!group || groups[group] != groups[group - 1]))
			reason = pmcs_cpu_fit(cpu, groups[group], bad_event);
	pmcs_control_unlock();
	return reason;
}

static enum pmcs_reason join_and_fit(struct pmcs_session *session, u32 *bad_event)
{
	u64 all = GENMASK_ULL(session->plan->event_count - 1, 0), counted = 0;
	bool any_joined = false;
	struct pmcs_cpu *cpu;

	pmcs_for_each_cpu(cpu, session) {
		enum pmcs_reason reason = join_cpu(session, cpu, bad_event) ?:
					  fit_groups(cpu, bad_event);

		if (reason)
			return reason;
		any_joined |= READ_ONCE(cpu->attached);
		counted |= cpu->countable;
	}
	if (counted == all || !any_joined)
		return PMCS_REASON_NONE;
	*bad_event = __ffs64(all & ~counted);
	return PMCS_REASON_UNSUPPORTED_EVENT;
}

static void set_live_session(struct pmcs_session *session)
{
	pmcs_control_lock();
	live_session = session;
	pmcs_control_unlock();
}

/* Afterwards no interrupt, timer, callback or work can reach the session. */
static void end_life(struct pmcs_session *session)
{
	leave_cpus(session);
	set_live_session(NULL);
	pmcs_backend_release(session->plan->backend);
}

static enum pmcs_reason go_live(struct pmcs_session *session, u32 *bad_event)
{
	enum pmcs_reason reason = pmcs_backend_acquire(session->plan->backend);

	if (reason)
		return reason;
	/* First, so that the hotplug callbacks see the CPUs that have joined. */
	set_live_session(session);
	reason = join_and_fit(session, bad_event);
	if (reason)
		end_life(session);
	else if (suspending)
		leave_cpus(session);
	return reason;
}

static void free_session(struct pmcs_session *session)
{
	unsigned int id;

	for_each_cpu(id, session->plan->cpus)
		if (session->cpus[id])
			pmcs_cpu_destroy(session->cpus[id]);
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
	for_each_cpu(id, plan->cpus) {
		session->cpus[id] = pmcs_cpu_create(id, plan, readers);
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
	pmcs_session_lock();
	outcome->reason = go_live(session, &outcome->bad_event);
	pmcs_session_unlock();
	if (!outcome->reason)
		return session;
	free_session(session);
	return NULL;
}

void pmcs_session_destroy(struct pmcs_session *session)
{
	pmcs_waits_destroy(session->waits);
	pmcs_session_lock();
	end_life(session);
	pmcs_session_unlock();
	free_session(session);
}

void pmcs_session_set_started(struct pmcs_session *session, bool started)
{
	pmcs_control_lock();
	if (started != session->started) {
		switch_cpus(session, started ? session->plan->groups[session->group] : 0);
		/* A reader that sees the stop also sees the last sample. */
		smp_store_release(&session->started, started);
		audit_later(session);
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

int pmcs_session_set_rate(struct pmcs_session *session, struct pmcs_rate rate)
{
	struct pmcs_cpu *cpu;

	if (rate.event >= session->plan->event_count)
		return -EINVAL;
	rate.event = array_index_nospec(rate.event, session->plan->event_count);
	if (!pmcs_rate_is_valid(&session->plan->events[rate.event], &rate))
		return -EINVAL;
	pmcs_control_lock();
	pmcs_for_each_cpu(cpu, session)
		pmcs_cpu_set_rate(cpu, &rate);
	pmcs_control_unlock();
	return 0;
}

/* With both locks. Nothing samples while stopped, and START or SET_WAITS orders these writes. */
static int install_stacks(struct pmcs_session *session, struct pmcs_stacks *stacks)
{
	struct pmcs_cpu *cpu;

	if (session->stacks)
		return -EALREADY;
	if (session->started || session->waits_are_on)
		return -EBUSY;
	if (pmcs_stacks_largest_sample(stacks) > session->plan->ring_bytes / 2)
		return -ENOSPC;
	pmcs_for_each_cpu(cpu, session) {
		cpu->stacks = stacks;
		cpu->with_sections = true;
		cpu->is_plain = false;
	}
	/* Pairs with pmcs_session_stacks(). */
	smp_store_release(&session->stacks, stacks);
	return 0;
}

int pmcs_session_set_stacks(struct pmcs_session *session, struct pmcs_stacks *stacks)
{
	int err;

	pmcs_session_lock();
	pmcs_control_lock();
	err = install_stacks(session, stacks);
	pmcs_control_unlock();
	pmcs_session_unlock();
	if (err)
		pmcs_stacks_destroy(stacks);
	return err;
}

/* The hotplug core holds its own lock around these two. */
static int cpu_came_online(unsigned int id)
{
	queue_work(system_unbound_wq, &tidy_work);
	return 0;
}

static int cpu_going_offline(unsigned int id)
{
	struct pmcs_cpu *cpu;

	mutex_lock(&control_mutex);
	cpu = live_session ? live_session->cpus[id] : NULL;
	if (cpu) {
		cpu->unplugged = true;
		if (cpu->attached)
			pmcs_cpu_detach(cpu);
	}
	mutex_unlock(&control_mutex);
	return 0;
}

/* Sleep wipes the counters, and the boot CPU gets no hotplug callback to tell us so. */
static void set_suspending(bool now_suspending)
{
	pmcs_session_lock();
	suspending = now_suspending;
	if (live_session && suspending)
		leave_cpus(live_session);
	else if (live_session)
		rejoin_cpus(live_session);
	pmcs_session_unlock();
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
	cancel_work_sync(&tidy_work);
	return result;
}

void pmcs_sessions_exit(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&power_notifier);
	cpuhp_remove_state_nocalls(hotplug_state);
	cancel_work_sync(&tidy_work);
	cancel_delayed_work_sync(&audit_work);
}
