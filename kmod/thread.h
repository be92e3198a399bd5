/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user registers that a thread has left on its kernel stack. */
#ifndef PMCS_THREAD_H
#define PMCS_THREAD_H

#include <linux/mm_types.h>
#include <linux/sched/task_stack.h>

/*
 * Of a task that is in the kernel, and cannot exit meanwhile. The kernel's workers can have
 * an mm, but their pc in it is 0. While exec loads a program, the registers are those of
 * the one that is gone.
 */
static inline bool pmcs_thread_has_user_mode(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	return mm && !(task->flags & PF_KTHREAD) && instruction_pointer(task_pt_regs(task)) &&
	       !(task->in_execve && !READ_ONCE(mm->end_code));
}

/* READ_THREAD, for a caller who may make it. */
int pmcs_thread_report(void __user *argument);

#endif /* PMCS_THREAD_H */
