// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/task_stack.h>
#include <asm/unwind.h>
#include <pmcsample/unwind_table.h>

#include "entry.h"
#include "frames.h"

#define SLOT(name) offsetof(struct pt_regs, name)
#define MAX_HANDLER_DEPTH 32

/* By DWARF number. */
static const u8 register_slots[PMCS_GENERAL_REGISTERS] = {
	SLOT(ax), SLOT(dx), SLOT(cx), SLOT(bx), SLOT(si), SLOT(di), SLOT(bp), SLOT(sp),
	SLOT(r8), SLOT(r9), SLOT(r10), SLOT(r11), SLOT(r12), SLOT(r13), SLOT(r14), SLOT(r15),
};

static u32 unwind_kernel(struct pt_regs *regs, u64 *frames, u32 room, enum pmcs_stack_end *end)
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

/* The unwinder fails where the entry code has no stack yet. Nothing has called that code. */
u32 pmcs_arch_kernel_frames(struct pt_regs *regs, u64 *frames, u32 room, enum pmcs_stack_end *end)
{
	u32 count = unwind_kernel(regs, frames, room, end);

	if (likely(*end == PMCS_END_WHOLE) || !pmcs_entry_is_outermost(regs))
		return count;
	*end = PMCS_END_WHOLE;
	return 1;
}

/* Neither irq_work nor an NMI publishes them as get_irq_regs(), so we unwind to the entry. */
struct pt_regs *pmcs_arch_interrupted_registers(void)
{
	unsigned int left = MAX_HANDLER_DEPTH;
	struct unwind_state state;

	for (unwind_start(&state, current, NULL, NULL); !unwind_done(&state) && left--;
	     unwind_next_frame(&state)) {
		bool partial;
		struct pt_regs *regs = unwind_get_entry_regs(&state, &partial);

		if (regs)
			return partial ? NULL : regs;
	}
	return NULL;
}

static u64 user_register(const struct pmcs_user_state *state, unsigned int slot)
{
	if (slot == SLOT(sp))
		return state->sp;
	return *(const u64 *)((const void *)(slot < state->live_below ? state->live : state->saved) +
			      slot);
}

/* For a 32-bit system call the vDSO puts esp or ecx there, until the kernel fetches the real one. */
static bool has_lent_frame_pointer(const struct pmcs_user_state *state)
{
	u32 fp = user_register(state, SLOT(bp));

	if (state->live_below <= SLOT(orig_ax) && (long)state->saved->orig_ax < 0)
		return false;
	return fp == (u32)state->sp || fp == (u32)user_register(state, SLOT(cx));
}

/* Without `all`, it copies the frame pointer alone. Unrolled, each slot is a constant. */
static __always_inline void copy_registers(const struct pt_regs *from, bool all,
					   struct pmcs_registers *user)
{
	unsigned int i;

	user->value[PMCS_REGISTER_FP] = from->bp;
	user->known = BIT(PMCS_REGISTER_SP) | BIT(PMCS_REGISTER_FP);
	if (!all)
		return;
#pragma GCC unroll 16
	for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
		user->value[i] = *(const u64 *)((const void *)from + register_slots[i]);
	user->known = GENMASK(PMCS_GENERAL_REGISTERS - 1, 0);
}

static void take_live_registers(const struct pmcs_user_state *state, struct pmcs_registers *user)
{
	unsigned int i;

	for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
		if (user->known & BIT(i))
			user->value[i] = user_register(state, register_slots[i]);
}

static void narrow_registers(struct pmcs_registers *user)
{
	unsigned int i;

	user->flags = PMCS_REGISTERS_32BIT;
	user->pc = lower_32_bits(user->pc);
	for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
		if (user->known & BIT(i))
			user->value[i] = lower_32_bits(user->value[i]);
}

bool pmcs_arch_user_registers(struct pt_regs *regs, bool all, struct pmcs_registers *user)
{
	struct pmcs_user_state state = { .live = regs, .saved = regs, .pc = regs->ip,
					 .sp = regs->sp };

	if (!user_mode(regs) && !pmcs_entry_find_user(regs, &state))
		return false;
	copy_registers(state.saved, all, user);
	if (unlikely(state.live_below))
		take_live_registers(&state, user);
	user->pc = state.pc;
	user->value[PMCS_REGISTER_SP] = state.sp;
	user->flags = 0;
	user->spilled = 0;
	user->signature_mask = 0;
	if (unlikely((u16)state.saved->cs == __USER32_CS)) {
		if (!user_mode(regs) && has_lent_frame_pointer(&state))
			return false;
		narrow_registers(user);
	}
	return true;
}

unsigned long pmcs_arch_thread_pointer(void)
{
	return current->thread.fsbase;
}
