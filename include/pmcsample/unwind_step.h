/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walk from a frame to its callers. The module compiles it for its interrupts,
 * and the daemon for copied stacks. A step has no loop, and reads memory at most
 * six times; most read it once. Registers and memory may hold anything.
 */
#ifndef PMCSAMPLE_UNWIND_STEP_H
#define PMCSAMPLE_UNWIND_STEP_H

#include <pmcsample/stacks.h>
#include <pmcsample/unwind_short.h>

/* The including file defines this structure and the five functions. */
struct pmcs_walker;

/* Reads 8 or 16 bytes. */
static bool pmcs_walker_read(struct pmcs_walker *walker, __u64 address, void *to, __u32 bytes);
/* Returns false if no code is mapped there. Sets the rule to NULL if the code has none. */
static bool pmcs_walker_find(struct pmcs_walker *walker, __u64 address,
			     const struct pmcs_unwind_rule **rule);
/* The short form of that rule, which lasts until the next call. Its kind is NONE without one. */
static const struct pmcs_short_rule *pmcs_walker_find_short(struct pmcs_walker *walker,
							    __u64 address);
static void pmcs_walker_add(struct pmcs_walker *walker, __u64 frame);
/* May correct the return address by which a step has reached these registers. */
static void pmcs_walker_arrive(struct pmcs_walker *walker, struct pmcs_registers *regs);

/* Steps return this, or the enum pmcs_stack_end at which the walk stops. */
#define PMCS_GO_ON (-1)

#define PMCS_LOWEST_CODE 4096
#define PMCS_USER_ADDRESS_BITS 56
#define PMCS_FOLLOWED_REGISTERS                                                      \
	(PMCS_REGISTER_BIT(PMCS_REGISTER_SP) | PMCS_REGISTER_BIT(PMCS_REGISTER_FP) | \
	 PMCS_REGISTER_BIT(PMCS_REGISTER_BASE))

/* A register is fetched from where a callee saved it only if some frame needs it. */
static __always_inline int pmcs_register_load(struct pmcs_walker *walker,
					      struct pmcs_registers *regs, unsigned int number)
{
	__u32 bit = PMCS_REGISTER_BIT(number);

	if (regs->known & bit)
		return PMCS_GO_ON;
	if (!(regs->spilled & bit))
		return PMCS_END_NO_RULE;
	regs->spilled &= ~bit;
	if (!pmcs_walker_read(walker, regs->value[number], &regs->value[number], sizeof(__u64)))
		return PMCS_END_UNREADABLE;
	regs->known |= bit;
	return PMCS_GO_ON;
}

static __always_inline bool pmcs_may_be_code(__u64 pc)
{
	return pc - PMCS_LOWEST_CODE < (1ULL << PMCS_USER_ADDRESS_BITS) - PMCS_LOWEST_CODE;
}

static __always_inline int pmcs_step_arrive(struct pmcs_registers *regs, __u64 pc, __u64 sp,
					    __u32 flags)
{
	pc &= ~regs->signature_mask;
	if (!pmcs_may_be_code(pc))
		return PMCS_END_GARBAGE;
	regs->pc = pc;
	regs->value[PMCS_REGISTER_SP] = sp;
	regs->flags = (regs->flags & PMCS_REGISTERS_32BIT) | flags;
	return PMCS_GO_ON;
}

/* A frame record is the caller's frame pointer, then the return address. */
static __always_inline bool pmcs_read_frame_record(struct pmcs_walker *walker, __u64 address,
						   __u32 word, __u64 record[2])
{
	__u32 narrow[2];

	if (word == sizeof(__u64))
		return pmcs_walker_read(walker, address, record, 2 * sizeof(__u64));
	if (!pmcs_walker_read(walker, address, narrow, sizeof(narrow)))
		return false;
	record[0] = narrow[0];
	record[1] = narrow[1];
	return true;
}

static __always_inline int pmcs_step_by_frame_pointer(struct pmcs_walker *walker,
						      struct pmcs_registers *regs, bool any_stack)
{
	__u32 word = regs->flags & PMCS_REGISTERS_32BIT ? sizeof(__u32) : sizeof(__u64);
	int end = pmcs_register_load(walker, regs, PMCS_REGISTER_FP);
	__u64 fp = regs->value[PMCS_REGISTER_FP], record[2];

	if (end != PMCS_GO_ON)
		return end;
	/* Outside a chain, a zero is just what some function left in the register. */
	if (!fp && regs->flags & PMCS_REGISTERS_CHAINED && !any_stack)
		return PMCS_END_WHOLE;
	/* Go on arm64 keeps its record a word below the stack pointer. */
	if (!fp || fp & (word - 1) ||
	    (!any_stack && fp + PMCS_HAS_LINK_REGISTER * word < regs->value[PMCS_REGISTER_SP]))
		return PMCS_END_GARBAGE;
	if (!pmcs_read_frame_record(walker, fp, word, record))
		return PMCS_END_UNREADABLE;
	regs->value[PMCS_REGISTER_FP] = record[0];
	regs->known = PMCS_REGISTER_BIT(PMCS_REGISTER_SP) | PMCS_REGISTER_BIT(PMCS_REGISTER_FP);
	regs->spilled = 0;
	return pmcs_step_arrive(regs, record[1], fp + 2ULL * word,
				PMCS_REGISTERS_CALLER | PMCS_REGISTERS_CHAINED);
}

static inline int pmcs_find_frame(struct pmcs_walker *walker, struct pmcs_registers *regs,
				  const struct pmcs_unwind_rule *rule, __u64 *frame)
{
	int end = pmcs_register_load(walker, regs, rule->base);

	if (end != PMCS_GO_ON)
		return end;
	*frame = regs->value[rule->base] + rule->offset;
	if (rule->kind != PMCS_FRAME_DIRECT) {
		if (!pmcs_walker_read(walker, *frame, frame, sizeof(*frame)))
			return PMCS_END_UNREADABLE;
		*frame += rule->addend;
	}
	/* Callers lie higher up, and a frame takes room unless its return address is in hand. */
	if (rule->kind != PMCS_FRAME_SIGNAL &&
	    *frame < regs->value[PMCS_REGISTER_SP] + (rule->caller_pc.how != PMCS_SAVED_IN_BASE))
		return PMCS_END_GARBAGE;
	return PMCS_GO_ON;
}

/* One of the caller's registers: its value, the address of that, or neither. */
struct pmcs_found {
	__u64 value;
	bool known;
	bool spilled;
};

static __always_inline struct pmcs_found pmcs_find_saved(struct pmcs_walker *walker,
							 struct pmcs_registers *regs,
							 struct pmcs_saved saved, __u64 frame)
{
	struct pmcs_found found = { 0, false, false };

	if (saved.how == PMCS_SAVED_AT_FRAME) {
		found.value = frame + saved.offset;
		found.spilled = true;
	} else if (saved.how > PMCS_SAVED_AT_FRAME &&
		   pmcs_register_load(walker, regs, saved.base) == PMCS_GO_ON) {
		found.value = regs->value[saved.base] + saved.offset;
		found.known = saved.how == PMCS_SAVED_IN_BASE;
		found.spilled = !found.known;
	}
	return found;
}

static inline void pmcs_register_restore(struct pmcs_registers *regs, unsigned int number,
					 struct pmcs_found found)
{
	__u32 bit = PMCS_REGISTER_BIT(number);

	regs->value[number] = found.value;
	regs->known = (regs->known & ~bit) | (found.known ? bit : 0);
	regs->spilled = (regs->spilled & ~bit) | (found.spilled ? bit : 0);
}

/*
 * Compilers leave a register described as saved after the epilogue has popped it.
 * Its slot is then outside the frame, and not in any copy of the stack. Derived rules
 * are exact.
 */
static inline bool pmcs_was_changed(const struct pmcs_unwind_rule *rule, struct pmcs_saved saved,
				    struct pmcs_found found, __u64 sp, __u64 frame)
{
	if (saved.how == PMCS_SAVED_UNCHANGED)
		return false;
	return !found.spilled || (found.value >= sp && found.value < frame) ||
	       rule->kind == PMCS_FRAME_SIGNAL || pmcs_rule_is_derived(rule);
}

/*
 * Coroutine libraries begin a stack with a return address of 0. Wrong frame information
 * finds zeros too, but mostly in leaves, and not where a call would have put one.
 */
static inline bool pmcs_is_first_frame(const struct pmcs_registers *regs,
				       const struct pmcs_unwind_rule *rule, __u64 frame)
{
	return rule->kind == PMCS_FRAME_DIRECT && !pmcs_rule_is_derived(rule) &&
	       regs->flags & PMCS_REGISTERS_CALLER && frame % 16 == 0;
}

static inline int pmcs_step_by_rule(struct pmcs_walker *walker, struct pmcs_registers *regs,
				    const struct pmcs_unwind_rule *rule)
{
	__u64 sp = regs->value[PMCS_REGISTER_SP], frame;
	int end = pmcs_find_frame(walker, regs, rule, &frame);
	struct pmcs_found pc, fp, base;

	if (end != PMCS_GO_ON)
		return end;
	pc = pmcs_find_saved(walker, regs, rule->caller_pc, frame);
	if (!pc.known && !pc.spilled)
		return PMCS_END_NO_RULE;
	if (pc.spilled && !pmcs_walker_read(walker, pc.value, &pc.value, sizeof(pc.value)))
		return PMCS_END_UNREADABLE;
	if (!pc.value && pmcs_is_first_frame(regs, rule, frame))
		return PMCS_END_WHOLE;
	/* Both are found before either is restored: one may be the base of the other. */
	fp = pmcs_find_saved(walker, regs, rule->caller_fp, frame);
	base = pmcs_find_saved(walker, regs, rule->caller_base, frame);
	if (pmcs_was_changed(rule, rule->caller_fp, fp, sp, frame))
		pmcs_register_restore(regs, PMCS_REGISTER_FP, fp);
	if (pmcs_was_changed(rule, rule->caller_base, base, sp, frame))
		pmcs_register_restore(regs, PMCS_REGISTER_BASE, base);
	regs->known &= PMCS_FOLLOWED_REGISTERS;
	return pmcs_step_arrive(regs, pc.value, frame,
				rule->kind == PMCS_FRAME_SIGNAL ? 0 : PMCS_REGISTERS_CALLER);
}

/*
 * An arm64 frame record may lie anywhere in its frame, so a step by frame pointer
 * gives only a lower bound for the stack pointer. This frame's own record tells it.
 */
static inline int pmcs_recover_sp(struct pmcs_registers *regs, const struct pmcs_unwind_rule *rule)
{
	__u64 sp = regs->value[PMCS_REGISTER_FP] - rule->caller_fp.offset - rule->offset;

	if (rule->kind != PMCS_FRAME_DIRECT || !pmcs_rule_has_record(rule))
		return PMCS_END_NO_RULE;
	if (sp < regs->value[PMCS_REGISTER_SP])
		return PMCS_END_GARBAGE;
	regs->value[PMCS_REGISTER_SP] = sp;
	return PMCS_GO_ON;
}

/* Makes the registers the caller's. Unless it returns PMCS_GO_ON, they are spoilt. */
static inline int pmcs_step(struct pmcs_walker *walker, struct pmcs_registers *regs,
			    const struct pmcs_unwind_rule *rule)
{
	if (!rule || rule->kind == PMCS_FRAME_UNDESCRIBED || regs->flags & PMCS_REGISTERS_32BIT)
		return pmcs_step_by_frame_pointer(walker, regs,
						  rule && rule->addend & PMCS_RULE_OTHER_STACK);
	if (rule->kind == PMCS_FRAME_OUTERMOST)
		return PMCS_END_WHOLE;
	if (rule->kind == PMCS_FRAME_UNSUPPORTED)
		return PMCS_END_NO_RULE;
	if (PMCS_HAS_LINK_REGISTER && regs->flags & PMCS_REGISTERS_CHAINED &&
	    rule->base == PMCS_REGISTER_SP) {
		int end;

		/* Go's runtime has callers with no frame at all. The chain leads past them. */
		if (rule->caller_pc.how == PMCS_SAVED_IN_BASE)
			return pmcs_step_by_frame_pointer(walker, regs, false);
		end = pmcs_recover_sp(regs, rule);
		if (end != PMCS_GO_ON)
			return end;
	} else if (PMCS_HAS_LINK_REGISTER && !(regs->flags & PMCS_REGISTERS_CALLER)) {
		regs->value[PMCS_REGISTER_SP] = pmcs_arm64_true_sp(regs->value[PMCS_REGISTER_SP],
								   regs->value[PMCS_REGISTER_FP]);
	}
	return pmcs_step_by_rule(walker, regs, rule);
}

/* A call can be a function's last instruction, so a return address is one too far. */
static inline __u64 pmcs_frame_address(const struct pmcs_registers *regs)
{
	return regs->pc - !!(regs->flags & PMCS_REGISTERS_CALLER);
}

static inline bool pmcs_may_step_short(const struct pmcs_registers *regs)
{
	if (!(regs->known & PMCS_REGISTER_BIT(PMCS_REGISTER_SP)))
		return false;
	/* On arm64, only a step by rule leaves a stack pointer that needs no correction. */
	if (PMCS_HAS_LINK_REGISTER)
		return regs->flags == PMCS_REGISTERS_CALLER;
	return !(regs->flags & PMCS_REGISTERS_32BIT) && !regs->signature_mask;
}

/* The part of the registers that a run of short steps keeps in the CPU's own. */
struct pmcs_short_state {
	__u64 address; /* as pmcs_frame_address() gives it */
	__u64 sp;
	__u32 saved; /* these have been spilled, whatever `known` and `spilled` still say */
};

/* As pmcs_register_load(), but it changes no register. */
static __always_inline bool pmcs_peek_fp(struct pmcs_walker *walker,
					 const struct pmcs_registers *regs, __u32 saved, __u64 *fp)
{
	*fp = regs->value[PMCS_REGISTER_FP];
	if (regs->known & ~saved & PMCS_REGISTER_BIT(PMCS_REGISTER_FP))
		return true;
	return (regs->spilled | saved) & PMCS_REGISTER_BIT(PMCS_REGISTER_FP) &&
	       pmcs_walker_read(walker, *fp, fp, sizeof(*fp));
}

/*
 * Does what pmcs_step() would, where that goes on and finds every saved register inside
 * the frame. Otherwise it changes nothing and returns false, so only pmcs_step() ever
 * decides why a stack is cut.
 */
static __always_inline bool pmcs_step_short(struct pmcs_walker *walker, struct pmcs_registers *regs,
					    const struct pmcs_short_rule *rule,
					    struct pmcs_short_state *state)
{
	__u64 frame, fp, pc;

	if (pmcs_likely(rule->kind == PMCS_SHORT_BY_SP)) {
		frame = state->sp + rule->offset;
	} else {
		if (rule->kind != PMCS_SHORT_BY_FP || !pmcs_peek_fp(walker, regs, state->saved, &fp))
			return false;
		frame = fp + rule->offset;
		if (!pmcs_short_rule_fits(rule, (__s64)(frame - state->sp)))
			return false;
	}
	if (pmcs_unlikely(frame < state->sp) ||
	    !pmcs_walker_read(walker, frame + rule->pc_offset, &pc, sizeof(pc)))
		return false;
	if (PMCS_HAS_LINK_REGISTER)
		pc &= ~regs->signature_mask;
	if (pmcs_unlikely(!pmcs_may_be_code(pc)))
		return false;
	if (rule->fp_offset)
		regs->value[PMCS_REGISTER_FP] = frame + rule->fp_offset;
	if (rule->base_offset)
		regs->value[PMCS_REGISTER_BASE] = frame + rule->base_offset;
	state->saved |= rule->saves;
	state->address = pc - 1;
	state->sp = frame;
	return true;
}

/* Takes short steps while it can, and takes their frames off `room`. */
static __always_inline int pmcs_walk_short(struct pmcs_walker *walker, struct pmcs_registers *regs,
					   __u32 *room)
{
	struct pmcs_short_state state = { pmcs_frame_address(regs), regs->value[PMCS_REGISTER_SP], 0 };
	__u32 left = *room;

	do {
		const struct pmcs_short_rule *rule = pmcs_walker_find_short(walker, state.address);
		__u64 address = state.address;

		if (pmcs_unlikely(!pmcs_step_short(walker, regs, rule, &state))) {
			if (rule->kind != PMCS_SHORT_OUTERMOST)
				break;
			pmcs_walker_add(walker, address);
			return PMCS_END_WHOLE;
		}
		pmcs_walker_add(walker, address);
	} while (--left);
	if (left != *room) {
		regs->pc = state.address + 1;
		regs->flags = PMCS_REGISTERS_CALLER;
		regs->known &= PMCS_FOLLOWED_REGISTERS & ~state.saved;
		regs->spilled |= state.saved;
		regs->value[PMCS_REGISTER_SP] = state.sp;
		*room = left;
	}
	return left ? PMCS_GO_ON : PMCS_END_DEPTH;
}

/* Adds the frame of the registers, and steps to its caller by any rule or none. */
static inline int pmcs_walk_one(struct pmcs_walker *walker, struct pmcs_registers *regs)
{
	__u64 address = pmcs_frame_address(regs);
	const struct pmcs_unwind_rule *rule;
	int end;

	if (!pmcs_walker_find(walker, address, &rule))
		return PMCS_END_UNMAPPED;
	/* A signal handler returns to the very start of its trampoline. */
	pmcs_walker_add(walker, rule && rule->kind == PMCS_FRAME_SIGNAL ? regs->pc : address);
	end = pmcs_step(walker, regs, rule);
	if (end == PMCS_GO_ON)
		pmcs_walker_arrive(walker, regs);
	return end;
}

/*
 * Adds at most `room` frames, beginning with that of the registers. After
 * PMCS_END_UNMAPPED, they describe the frame that was not added. Short steps give
 * the same answer sooner, but do not call pmcs_walker_arrive().
 */
static inline enum pmcs_stack_end pmcs_walk(struct pmcs_walker *walker,
					    struct pmcs_registers *regs, __u32 room,
					    bool short_steps)
{
	for (; room; room--) {
		int end = PMCS_GO_ON;

		if (short_steps && pmcs_may_step_short(regs))
			end = pmcs_walk_short(walker, regs, &room);
		if (end == PMCS_GO_ON)
			end = pmcs_walk_one(walker, regs);
		if (end != PMCS_GO_ON)
			return (enum pmcs_stack_end)end;
	}
	return PMCS_END_DEPTH;
}

#endif /* PMCSAMPLE_UNWIND_STEP_H */
