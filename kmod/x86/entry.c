// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * SYSCALL leaves the user's pc in rcx and its stack pointer in rsp. The entry code parks
 * that in the TSS, borrows rsp to switch page tables, and then pushes a frame on the task's
 * stack. Interrupts arrive with a frame on the CPU's entry stack, and move it there. Both
 * pop the registers on the way out, and may go by the entry stack again.
 */
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <asm/cpu_entry_area.h>

#include "compat.h"
#include "entry.h"
#include "frames.h"

#define SLOT(name) offsetof(struct pt_regs, name)
#define SYSRETQ "\x48\x0f\x07"
/* CR3 less its flush bit, its PCID, and the bit that tells the user's tables from the kernel's. */
#define TABLE_PAIR_MASK GENMASK_ULL(62, PAGE_SHIFT + 1)

/* The code for 64-bit system calls, up to its SYSRET. It is empty under FRED, which has none. */
static unsigned long syscall_start, syscall_bytes;

void pmcs_arch_prepare_frames(void)
{
	char code[sizeof(SYSRETQ) - 1];
	unsigned long offset;
	u64 start;

	if (rdmsrq_safe(MSR_LSTAR, &start))
		return;
	syscall_start = start;
	for (offset = 0; offset < SZ_1K && !syscall_bytes; offset++) {
		if (copy_from_kernel_nofault(code, (void *)start + offset, sizeof(code)))
			return;
		if (!memcmp(code, SYSRETQ, sizeof(code)))
			syscall_bytes = offset + sizeof(code);
	}
}

static bool in_syscall_code(const struct pt_regs *regs)
{
	return regs->ip - syscall_start < syscall_bytes;
}

static bool sp_holds_page_tables(const struct pt_regs *regs)
{
	return !((regs->sp ^ __read_cr3()) & TABLE_PAIR_MASK);
}

/* The frame that tops a stack of the CPU's own, if the stack pointer is on one. */
static const struct pt_regs *frame_on_cpu_stack(unsigned long sp)
{
	const struct cpu_entry_area *area = get_cpu_entry_area(smp_processor_id());
	const struct entry_stack *entry = &area->entry_stack_page.stack;
	unsigned long debug_top = CEA_ESTACK_TOP(&area->estacks, DB);

	if (sp - (unsigned long)entry <= sizeof(*entry))
		return (const struct pt_regs *)(entry + 1) - 1;
	/* A single step from user mode begins here, and one in the kernel stays here. */
	if (debug_top - sp <= EXCEPTION_STKSZ && user_mode((struct pt_regs *)debug_top - 1))
		return (const struct pt_regs *)debug_top - 1;
	return NULL;
}

static bool take_from_cpu(const struct pt_regs *regs, unsigned long sp,
			  struct pmcs_user_state *state)
{
	state->live_below = sizeof(*regs);
	state->pc = regs->cx;
	state->sp = sp;
	return true;
}

static bool take_from_frame(const struct pt_regs *frame, unsigned long live_below,
			    struct pmcs_user_state *state)
{
	state->saved = frame;
	state->live_below = live_below <= sizeof(*frame) ? live_below : 0;
	state->pc = frame->ip;
	state->sp = frame->sp;
	return state->live_below <= SLOT(ip) && user_mode((struct pt_regs *)frame);
}

bool pmcs_entry_find_user(struct pt_regs *regs, struct pmcs_user_state *state)
{
	const struct pt_regs *task_frame = task_pt_regs(current), *cpu_frame;
	unsigned long live_below = regs->sp - (unsigned long)task_frame;
	bool unfinished = live_below > SLOT(ip) && live_below <= sizeof(*regs);

	state->saved = task_frame;
	if (likely(object_is_on_stack((void *)regs->sp)) && !unfinished)
		return take_from_frame(task_frame, live_below, state);
	if (unfinished || sp_holds_page_tables(regs))
		return in_syscall_code(regs) &&
		       take_from_cpu(regs, this_cpu_read(cpu_tss_rw.x86_tss.sp2), state);
	if ((long)regs->sp >= 0)
		return take_from_cpu(regs, regs->sp, state);

	cpu_frame = frame_on_cpu_stack(regs->sp);
	/* On the way out, the task's frame is still whole, and rdi points into it at first. */
	if (!cpu_frame || in_syscall_code(regs) ||
	    (regs->di == (unsigned long)&task_frame->di && regs->sp > (unsigned long)&cpu_frame->ip))
		return take_from_frame(task_frame, 0, state);
	return take_from_frame(cpu_frame, regs->sp - (unsigned long)cpu_frame, state);
}

bool pmcs_entry_is_outermost(struct pt_regs *regs)
{
	return (long)regs->sp >= 0 || sp_holds_page_tables(regs) || frame_on_cpu_stack(regs->sp) ||
	       regs->sp - (unsigned long)task_pt_regs(current) <= sizeof(*regs);
}
