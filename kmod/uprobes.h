/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shows a walk the current thread as it would be without uprobes. They move its pc to
 * a page of their own, and a uretprobe puts that page's address in place of a return
 * address. All of it is safe in an NMI.
 */
#ifndef PMCS_UPROBES_H
#define PMCS_UPROBES_H

#include <linux/sched.h>
#include <pmcsample/stacks.h>

/* The rest is for threads that have hit a probe. */
#ifdef CONFIG_UPROBES
#define pmcs_is_probed() unlikely(READ_ONCE(current->utask))
#else
#define pmcs_is_probed() false
#endif

/* For the first frame. Returns whether that was in the probes' page, and is now the next. */
bool pmcs_uprobes_leave(struct pmcs_registers *user, bool in_kernel);
/* The return address that `pc` stands for, given the caller's other registers. */
u64 pmcs_uprobes_real_return(u64 pc, u64 sp, u64 fp, u32 flags);
/* Puts the real return addresses into a copy of the stack. */
void pmcs_uprobes_restore(void *copy, u64 address, u32 bytes, u32 flags);

#endif /* PMCS_UPROBES_H */
