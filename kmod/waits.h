/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduler's hook, and the calls of <pmcsample/waits.h> that concern it. */
#ifndef PMCS_WAITS_H
#define PMCS_WAITS_H

#include <pmcsample/waits.h>

#include "session.h"

int pmcs_waits_set(struct pmcs_session *session, struct pmcs_wait_config *config);
int pmcs_waits_report(struct pmcs_waits *waits, void __user *argument);
int pmcs_waits_map(struct pmcs_waits *waits, struct vm_area_struct *vma);

/* Accepts NULL. Afterwards no probe or interrupt of theirs can reach the session. */
void pmcs_waits_destroy(struct pmcs_waits *waits);

#endif /* PMCS_WAITS_H */
