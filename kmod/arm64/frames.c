// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/stack_pointer.h>
#include <pmcsample/unwind_table.h>

#include "frames.h"
#include "link.h"

struct record {
	unsigned long fp;
	unsigned long pc;
};

void pmcs_arch_prepare_frames(void)
{
}

static unsigned long without_signature(unsigned long kernel_address)
{
	return kernel_address | GENMASK_ULL(63, vabits_actual);
}

/* Callers are on the task's stack, or on the interrupt stack that we are running on. */
static bool read_record(unsigned long address, struct record *record)
{
	if (address - (unsigned long)task_stack_page(current) >= THREAD_SIZE &&
	    address - current_stack_pointer >= IRQ_STACK_SIZE)
		return false;
	return IS_ALIGNED(address, 8) &&
	       !copy_from_kernel_nofault(record, (void *)address, sizeof(*record));
}

/*
 * An exception leaves a record inside the registers that it saves. That repeats their
 * frame pointer and pc or, from Linux 6.13, is empty. Returns them, or NULL.
 */
static const struct pt_regs *exception_at(unsigned long address, struct record record)
{
	const struct pt_regs *regs = (void *)address - offsetof(struct pt_regs, stackframe);
	u64 pc, fp;

	if (get_kernel_nofault(pc, &regs->pc) || (record.pc && pc != record.pc) ||
	    get_kernel_nofault(fp, &regs->regs[PMCS_REGISTER_FP]))
		return NULL;
	return (record.pc ? fp : 0) == record.fp ? regs : NULL;
}

/* The kernel exports no unwinder that starts from registers, but all its code keeps records. */
u32 pmcs_arch_kernel_frames(struct pt_regs *regs, u64 *frames, u32 room, enum pmcs_stack_end *end)
{
	unsigned long last = (unsigned long)&task_pt_regs(current)->stackframe;
	const struct pt_regs *interrupted = regs;
	unsigned long fp = 0, pc, link = 0;
	struct record record;
	u32 count = 0;

	for (;;) {
		if (interrupted) {
			pc = interrupted->pc;
			fp = interrupted->regs[PMCS_REGISTER_FP];
			if (pmcs_link_holds_caller(pc))
				link = interrupted->regs[PMCS_ARM64_LINK];
			interrupted = NULL;
		} else if (link) {
			pc = without_signature(link) - 1;
			link = 0;
		} else {
			if (fp == last || !read_record(fp, &record))
				break;
			interrupted = exception_at(fp, record);
			if (interrupted)
				continue;
			pc = without_signature(record.pc) - 1;
			fp = record.fp;
		}
		if (count == room) {
			*end = PMCS_END_DEPTH;
			return count;
		}
		frames[count++] = pc;
	}
	*end = fp == last ? PMCS_END_WHOLE : PMCS_END_GARBAGE;
	return count;
}

/* Entry and exit mask even pseudo-NMIs, so the saved registers are always complete. */
bool pmcs_arch_user_registers(struct pt_regs *regs, bool all, struct pmcs_registers *user)
{
	const struct pt_regs *saved = user_mode(regs) ? regs : task_pt_regs(current);
	u64 fp = saved->regs[PMCS_REGISTER_FP];

	user->pc = saved->pc;
	user->spilled = 0;
	user->signature_mask = GENMASK_ULL(54, vabits_actual);
	if (unlikely(compat_user_mode(saved))) {
		/* Arm and Thumb code agree on no frame record, so such a stack ends at its pc. */
		user->flags = PMCS_REGISTERS_32BIT;
		user->value[PMCS_REGISTER_SP] = lower_32_bits(saved->compat_sp);
		user->value[PMCS_REGISTER_FP] = 0;
		user->known = BIT(PMCS_REGISTER_SP);
		return true;
	}
	user->flags = 0;
	if (all)
		memcpy(user->value, saved->regs, sizeof(saved->regs));
	/* Go keeps the first half of its record below the stack pointer. */
	user->value[PMCS_REGISTER_SP] = fp == saved->sp - sizeof(u64) ? fp : saved->sp;
	user->value[PMCS_REGISTER_FP] = fp;
	user->value[PMCS_ARM64_LINK] = saved->regs[PMCS_ARM64_LINK];
	user->known = all ? U32_MAX : BIT(PMCS_REGISTER_SP) | BIT(PMCS_REGISTER_FP) |
				      BIT(PMCS_ARM64_LINK);
	return true;
}

unsigned long pmcs_arch_thread_pointer(void)
{
	return read_sysreg(tpidr_el0);
}

/* With PAN in software the kernel runs on none, and each copy installs the thread's own. */
static bool has_own_page_tables(void)
{
	return current->mm &&
	       (system_uses_ttbr0_pan() || read_sysreg(ttbr1_el1) >> 48 == ASID(current->mm));
}

/* Not copy_from_user_nofault(): some kernels' checks in that take a lock. */
bool pmcs_arch_copy_user(void *to, u64 address, u32 bytes)
{
	const void __user *from = u64_to_user_ptr(address);
	unsigned long left;

	if (!__access_ok(from, bytes))
		return false;
	/* A pseudo-NMI can come when the page tables are already another process's. */
	if (in_nmi() && !has_own_page_tables())
		return false;
	pagefault_disable();
	left = raw_copy_from_user(to, from, bytes);
	pagefault_enable();
	return !left;
}
