// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/task_stack.h>
#include <asm/cpu_entry_area.h>
#include <asm/unwind.h>
#include <pmcsample/unwind_table.h>

#include "frames.h"

#define SLOT(name) offsetof(struct pt_regs, name)

/* By DWARF number. */
static const u8 register_slots[PMCS_GENERAL_REGISTERS] = {
	SLOT(ax), SLOT(dx), SLOT(cx), SLOT(bx), SLOT(si), SLOT(di), SLOT(bp), SLOT(sp),
	SLOT(r8), SLOT(r9), SLOT(r10), SLOT(r11), SLOT(r12), SLOT(r13), SLOT(r14), SLOT(r15),
};

u32 pmcs_arch_kernel_frames(struct pt_regs *regs, u64 *frames, u32 room, enum pmcs_stack_end *end)
{
	struct unwind_state state;
	u32 count = 0;

	frames[count++] = regs->ip;
	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		bool partial;
		struct pt_regs *interrupted = unwind_get_entry_regs(&state, &partial);
		unsigned long address = unwind_get_return_address(&state);

		if (interrupted && user_mode(interrupted))
			break;
		if (!address || count == room) {
			*end = address ? PMCS_END_DEPTH : PMCS_END_GARBAGE;
			return count;
		}
		frames[count++] = address - !interrupted;
	}
	*end = unwind_error(&state) ? PMCS_END_NO_RULE : PMCS_END_WHOLE;
	return count;
}

/*
 * An NMI can come while the kernel is pushing or popping the user's registers. Those
 * whose slots lie below its stack pointer are then in the CPU, and their slots stale.
 */
struct user_state {
	const struct pt_regs *live;
	const struct pt_regs *saved;
	unsigned long live_below; /* an offset in struct pt_regs */
	unsigned long pc;
};

static bool locate_user_state(struct pt_regs *regs, struct user_state *state)
{
	const struct entry_stack *entry = cpu_entry_stack(smp_processor_id());

	state->saved = task_pt_regs(current);
	if ((long)regs->sp >= 0) {
		/* SYSCALL and SYSRET run on the user's stack, with its pc in rcx. */
		state->live_below = sizeof(*regs);
		state->pc = regs->cx;
		return true;
	}
	/* Interrupts from user mode arrive on the entry stack, and leave from it. */
	if (regs->sp - (unsigned long)entry <= sizeof(*entry))
		state->saved = (const struct pt_regs *)(entry + 1) - 1;
	state->live_below = regs->sp - (unsigned long)state->saved;
	if (state->live_below > sizeof(*regs))
		state->live_below = 0;
	state->pc = state->saved->ip;
	return state->live_below <= SLOT(ip) && user_mode((struct pt_regs *)state->saved);
}

static u64 user_register(const struct user_state *state, unsigned int slot)
{
	return *(const u64 *)((const void *)(slot < state->live_below ? state->live : state->saved) +
			      slot);
}

bool pmcs_arch_user_registers(struct pt_regs *regs, bool all, struct pmcs_registers *user)
{
	struct user_state state = { .live = regs, .saved = regs, .pc = regs->ip };
	u64 width = U64_MAX;
	unsigned int i;

	if (!user_mode(regs) && !locate_user_state(regs, &state))
		return false;
	user->flags = 0;
	if (unlikely((u16)state.saved->cs == __USER32_CS)) {
		user->flags = PMCS_REGISTERS_32BIT;
		width = U32_MAX;
	}
	user->pc = state.pc & width;
	user->spilled = 0;
	user->signature_mask = 0;
	if (all) {
		for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
			user->value[i] = user_register(&state, register_slots[i]) & width;
		user->known = GENMASK(PMCS_GENERAL_REGISTERS - 1, 0);
	} else {
		user->value[PMCS_REGISTER_SP] = user_register(&state, SLOT(sp)) & width;
		user->value[PMCS_REGISTER_FP] = user_register(&state, SLOT(bp)) & width;
		user->known = BIT(PMCS_REGISTER_SP) | BIT(PMCS_REGISTER_FP);
	}
	return true;
}

unsigned long pmcs_arch_thread_pointer(void)
{
	return current->thread.fsbase;
}
