// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <pmcsample/waits.h>

#include "argument.h"
#include "frames.h"
#include "thread.h"

/*
 * With the task's lock. A task takes that to give up its mm, long before its stack is
 * freed. So one that has an mm keeps both.
 */
static int read_thread(struct task_struct *task, struct pmcs_thread *thread)
{
	struct pt_regs regs;

	if (!pmcs_thread_has_user_mode(task))
		return -ENXIO;
	/* A running thread may be changing them, but only from user's values to user's values. */
	regs = data_race(*task_pt_regs(task));
	if (!user_mode(&regs) || !pmcs_arch_user_registers(&regs, true, &thread->registers))
		return -ENXIO;
	thread->thread_pointer = task == current ? pmcs_arch_thread_pointer() :
						   pmcs_arch_saved_thread_pointer(task);
	thread->start_stack = READ_ONCE(task->mm->start_stack);
	return 0;
}

int pmcs_thread_report(void __user *argument)
{
	struct task_struct *task;
	struct pmcs_thread thread;
	int err = pmcs_argument_read(&thread, sizeof(thread), offsetofend(struct pmcs_thread, tid),
				     argument);

	if (err)
		return err;
	memset_startat(&thread, 0, thread_pointer);
	rcu_read_lock();
	task = get_pid_task(find_pid_ns(thread.tid, &init_pid_ns), PIDTYPE_PID);
	rcu_read_unlock();
	if (!task)
		return -ESRCH;
	task_lock(task);
	err = read_thread(task, &thread);
	task_unlock(task);
	put_task_struct(task);
	return err ?: pmcs_argument_write(argument, &thread);
}
