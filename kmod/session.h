/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A configured session: its CPUs, and what they should be running. */
#ifndef PMCS_SESSION_H
#define PMCS_SESSION_H

#include <linux/nospec.h>

#include "cpu.h"

struct pmcs_session {
	struct pmcs_plan *plan;
	wait_queue_head_t *readers;
	/* Written under the control lock. */
	bool started;
	u32 group;
	struct pmcs_stacks *stacks; /* set once, with release order */
	/* Written under the session lock, with release order. */
	struct pmcs_waits *waits; /* set once */
	bool waits_are_on;
	struct pmcs_cpu *cpus[]; /* nr_cpu_ids of them; NULL where not in the plan */
};

static inline struct pmcs_cpu *pmcs_session_cpu(struct pmcs_session *session, unsigned long id)
{
	return id < nr_cpu_ids ? session->cpus[array_index_nospec(id, nr_cpu_ids)] : NULL;
}

static inline struct pmcs_cpu *pmcs_session_cpu_after(struct pmcs_session *session, int id)
{
	return pmcs_session_cpu(session, cpumask_next(id, session->plan->cpus));
}

/* NULL before SET_STACKS. */
static inline struct pmcs_stacks *pmcs_session_stacks(struct pmcs_session *session)
{
	/* Pairs with install_stacks(). */
	return smp_load_acquire(&session->stacks);
}

/* NULL before SET_WAITS. */
static inline struct pmcs_waits *pmcs_session_waits(struct pmcs_session *session)
{
	/* Pairs with SET_WAITS. */
	return smp_load_acquire(&session->waits);
}

/* If so, the rings are complete. */
static inline bool pmcs_session_is_stopped(struct pmcs_session *session)
{
	/* These pair with STOP and SET_WAITS. */
	return !smp_load_acquire(&session->started) && !smp_load_acquire(&session->waits_are_on);
}

#define pmcs_for_each_cpu(cpu, session) \
	for (cpu = pmcs_session_cpu_after(session, -1); cpu; \
	     cpu = pmcs_session_cpu_after(session, cpu->id))

int pmcs_sessions_init(void);
void pmcs_sessions_exit(void);

/* Keeps the session from coming or going. It is taken before the control lock. */
void pmcs_session_lock(void);
void pmcs_session_unlock(void);

/* Serializes every change of state, and holds off CPU hotplug. Never touch user memory under it. */
void pmcs_control_lock(void);
void pmcs_control_unlock(void);

/* Owns the plan from now on. On failure, returns NULL and sets the outcome's reason. */
struct pmcs_session *pmcs_session_create(struct pmcs_plan *plan, wait_queue_head_t *readers,
					 struct pmcs_config *outcome);
void pmcs_session_destroy(struct pmcs_session *session);
void pmcs_session_set_started(struct pmcs_session *session, bool started);
int pmcs_session_select_group(struct pmcs_session *session, u32 group);
int pmcs_session_set_rate(struct pmcs_session *session, struct pmcs_rate rate);
/* Owns the stacks from now on, and destroys them on failure. */
int pmcs_session_set_stacks(struct pmcs_session *session, struct pmcs_stacks *stacks);

#endif /* PMCS_SESSION_H */
