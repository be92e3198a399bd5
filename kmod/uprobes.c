// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/uprobes.h>
#include <pmcsample/unwind_table.h>

#include "frames.h"
#include "uprobes.h"

/* A return that a uretprobe has taken over. */
struct detour {
	struct return_instance *next;
	unsigned int left;
	unsigned long entry_sp; /* as the probed function began */
	unsigned long real_return;
};

/* The thread may be in the middle of freeing any of this, so every read can find garbage. */
static bool next_detour(struct detour *detour)
{
	struct return_instance *instance = detour->next;

	return instance && detour->left-- &&
	       !get_kernel_nofault(detour->entry_sp, &instance->stack) &&
	       !get_kernel_nofault(detour->real_return, &instance->orig_ret_vaddr) &&
	       !get_kernel_nofault(detour->next, &instance->next);
}

static struct detour before_detours(void)
{
	struct detour detour = { .left = MAX_URETPROBE_DEPTH };

	if (get_kernel_nofault(detour.next, &current->utask->return_instances))
		detour.next = NULL;
	return detour;
}

/* What a call puts on the stack. */
static u32 call_bytes(u32 flags)
{
	if (PMCS_HAS_LINK_REGISTER)
		return 0;
	return flags & PMCS_REGISTERS_32BIT ? sizeof(u32) : sizeof(u64);
}

/* Of the call whose caller's stack pointer is in this range, or 0. */
static u64 find_real_return(u64 lowest_sp, u64 highest_sp, u32 flags)
{
	struct detour detour = before_detours();

	while (next_detour(&detour))
		if (detour.entry_sp + call_bytes(flags) - lowest_sp <= highest_sp - lowest_sp)
			return detour.real_return;
	return 0;
}

/* The trampoline begins its page. On arm64 a chain only says that sp is below the next record. */
u64 pmcs_uprobes_real_return(u64 pc, u64 sp, u64 fp, u32 flags)
{
	bool vague = PMCS_HAS_LINK_REGISTER && flags & PMCS_REGISTERS_CHAINED;

	if (!PAGE_ALIGNED(pc))
		return pc;
	return find_real_return(sp, vague ? max(sp, fp) : sp, flags) ?: pc;
}

/* After a longjmp the list still names places where other frames lie now. */
void pmcs_uprobes_restore(void *copy, u64 address, u32 bytes, u32 flags)
{
	struct detour detour = before_detours();
	u32 width = call_bytes(flags);

	while (width && bytes >= width && next_detour(&detour)) {
		u64 offset = detour.entry_sp - address, word = 0;

		if (offset > bytes - width)
			continue;
		memcpy(&word, copy + offset, width);
		if (PAGE_ALIGNED(word))
			memcpy(copy + offset, &detour.real_return, width);
	}
}

/* A probed instruction that cannot be emulated runs as a copy, in a slot of the probes' page. */
static bool leave_slot(struct pmcs_registers *user)
{
	const struct uprobe_task *task = current->utask;
	unsigned long slot, original;

	if (get_kernel_nofault(slot, &task->xol_vaddr) || !slot ||
	    user->pc - slot >= UPROBE_XOL_SLOT_BYTES || get_kernel_nofault(original, &task->vaddr))
		return false;
	user->pc += original - slot;
	return true;
}

static bool return_to(struct pmcs_registers *user, u64 pc, u64 sp)
{
	if (!pc)
		return false;
	user->pc = pc;
	user->value[PMCS_REGISTER_SP] = sp;
	user->flags |= PMCS_REGISTERS_CALLER;
	return true;
}

static bool take_detour(struct pmcs_registers *user, u32 pushed)
{
	u64 sp = user->value[PMCS_REGISTER_SP] + pushed;

	return return_to(user, find_real_return(sp, sp, user->flags), sp);
}

#ifdef CONFIG_X86_64
#define INT3 0xcc
/* From Linux 6.11 the trampoline pushes three registers, makes a system call, and pops two. */
#define THREE_PUSHES 0x53415150
#define AFTER_SYSCALL 13
static const u8 pushed_at[] = { [1] = 8, [2] = 16, [4] = 24, [11] = 24, [AFTER_SYSCALL] = 24,
				[15] = 16, [16] = 8 };

static bool leave_trampoline(struct pmcs_registers *user, bool in_kernel)
{
	u64 offset = offset_in_page(user->pc), sp, pc;
	u32 code;

	if (offset >= ARRAY_SIZE(pushed_at) ||
	    !pmcs_arch_copy_user(&code, user->pc - offset, sizeof(code)))
		return false;
	if (code != THREE_PUSHES)
		return (u8)code == INT3 && offset <= 1 && take_detour(user, 0);
	/* During the system call, the kernel takes the three off the stack. */
	if (take_detour(user, 0) || take_detour(user, pushed_at[offset]))
		return true;
	/* It then drops the detour, and a moment later puts the return address in place of rax. */
	sp = user->value[PMCS_REGISTER_SP] + pushed_at[offset];
	return offset >= AFTER_SYSCALL && pmcs_arch_copy_user(&pc, sp - sizeof(pc), sizeof(pc)) &&
	       !(in_kernel && pc == task_pt_regs(current)->ax) && return_to(user, pc, sp);
}

static bool has_just_pushed_a_register(const struct pmcs_registers *user)
{
	unsigned int i;
	u64 top;

	if (!pmcs_arch_copy_user(&top, user->value[PMCS_REGISTER_SP], sizeof(top)))
		return false;
	for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
		if (user->known & BIT(i) && user->value[i] == top)
			return true;
	return false;
}

/*
 * A breakpoint traps with the pc past it, though the instruction that it covers has not
 * run. The pc is the same once the kernel has emulated a push of one byte in its place.
 * Linkers pad with the same instruction up to a function's aligned start.
 */
static void back_up_to_breakpoint(struct pmcs_registers *user)
{
	u8 code[2];

	if ((long)task_pt_regs(current)->orig_ax < 0 && !IS_ALIGNED(user->pc, 16) &&
	    pmcs_arch_copy_user(code, user->pc - 1, sizeof(code)) && code[0] == INT3 &&
	    code[1] != INT3 && !has_just_pushed_a_register(user))
		user->pc--;
}
#else
static bool leave_trampoline(struct pmcs_registers *user, bool in_kernel)
{
	return PAGE_ALIGNED(user->pc) && !user->flags &&
	       user->value[PMCS_ARM64_LINK] == user->pc && take_detour(user, 0);
}

static void back_up_to_breakpoint(struct pmcs_registers *user)
{
}
#endif /* CONFIG_X86_64 */

bool pmcs_uprobes_leave(struct pmcs_registers *user, bool in_kernel)
{
	if (leave_slot(user) || leave_trampoline(user, in_kernel))
		return true;
	if (in_kernel)
		back_up_to_breakpoint(user);
	return false;
}
