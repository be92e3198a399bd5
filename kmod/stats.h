/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_STATS_H
#define PMCS_STATS_H

#include "session.h"

/* Serves PMCS_IOC_STATS. */
int pmcs_stats_report(struct pmcs_session *session, void __user *argument);

#endif /* PMCS_STATS_H */
