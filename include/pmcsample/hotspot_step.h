/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The step from a frame in HotSpot's code cache to its caller, on x86-64. It reads only
 * the stack, so a copy of that will do. runtime_step.h says what the including file defines.
 */
#ifndef PMCSAMPLE_HOTSPOT_STEP_H
#define PMCSAMPLE_HOTSPOT_STEP_H

#include <pmcsample/hotspot_code.h>
#include <pmcsample/unwind_table.h>

/* The interpreter's registers, by DWARF number. */
#define PMCS_HOTSPOT_RAX 0
#define PMCS_HOTSPOT_R13 13

/* The words of an interpreted frame, from its lowest fixed one. rbp points at CALLER_FP. */
enum pmcs_hotspot_slot {
	PMCS_HOTSPOT_BCP = 0,
	PMCS_HOTSPOT_METHOD = 5,
	PMCS_HOTSPOT_LAST_SP,
	PMCS_HOTSPOT_CALLER_SP,
	PMCS_HOTSPOT_CALLER_FP,
	PMCS_HOTSPOT_CALLER_PC,
	PMCS_HOTSPOT_SLOTS,
};

#define PMCS_HOTSPOT_LONGEST_METHOD 0x10000
#define PMCS_HOTSPOT_LARGEST_STUB_FRAME 4096
/* Code that calls out of Java may have pushed so many words below its frame. */
#define PMCS_HOTSPOT_MOST_PUSHED 12

/* A frame's registers. The last three are 0 unless it was interrupted. */
struct pmcs_hotspot_walk {
	__u64 pc;
	__u64 sp;
	__u64 fp;
	__u64 rax;
	__u64 rbx;
	__u64 r13;
	bool interrupted;
	bool called_java; /* its callee was a Java method, so its frame is as the JVM describes it */
};

static inline __u64 pmcs_hotspot_register(const struct pmcs_registers *regs, unsigned int number)
{
	return regs->known & PMCS_REGISTER_BIT(number) ? regs->value[number] : 0;
}

static inline struct pmcs_hotspot_walk pmcs_hotspot_begin(const struct pmcs_registers *regs)
{
	struct pmcs_hotspot_walk walk = {};

	walk.pc = regs->pc;
	walk.sp = regs->value[PMCS_X86_SP];
	walk.fp = pmcs_hotspot_register(regs, PMCS_X86_FP);
	walk.interrupted = !(regs->flags & PMCS_REGISTERS_CALLER);
	if (walk.interrupted) {
		walk.rax = pmcs_hotspot_register(regs, PMCS_HOTSPOT_RAX);
		walk.rbx = pmcs_hotspot_register(regs, PMCS_X86_RBX);
		walk.r13 = pmcs_hotspot_register(regs, PMCS_HOTSPOT_R13);
	}
	return walk;
}

/* Hands the walk back to native code's, after a step or more. */
static inline void pmcs_hotspot_leave(const struct pmcs_hotspot_walk *walk,
				      struct pmcs_registers *regs)
{
	regs->pc = walk->pc;
	regs->flags = PMCS_REGISTERS_CALLER;
	regs->value[PMCS_X86_SP] = walk->sp;
	regs->value[PMCS_X86_FP] = walk->fp;
	regs->known = PMCS_REGISTER_BIT(PMCS_X86_SP) | PMCS_REGISTER_BIT(PMCS_X86_FP);
	regs->spilled = 0;
}

static inline __u64 pmcs_hotspot_address(const struct pmcs_hotspot_walk *walk)
{
	return walk->pc - !walk->interrupted;
}

/* Only an interrupted frame may take no room, so every walk ends. */
static inline bool pmcs_hotspot_arrive(struct pmcs_hotspot_walk *walk, __u64 pc, __u64 sp, __u64 fp,
				       bool from_java)
{
	if (sp - walk->sp - !walk->interrupted >= PMCS_HOTSPOT_LARGEST_FRAME || sp % 8)
		return false;
	walk->pc = pc;
	walk->sp = sp;
	walk->fp = fp;
	walk->rax = 0;
	walk->rbx = 0;
	walk->r13 = 0;
	walk->interrupted = false;
	walk->called_java = from_java;
	return true;
}

static inline bool pmcs_hotspot_step_by_record(struct pmcs_reader *stack,
					       struct pmcs_hotspot_walk *walk, __u64 address,
					       bool from_java)
{
	__u64 record[2];

	return pmcs_read(stack, address, record, sizeof(record)) &&
	       pmcs_hotspot_arrive(walk, record[1], address + sizeof(record), record[0], from_java);
}

/* The first word from the address up, within a few, that points into the code cache; or 0. */
static inline __u64 pmcs_hotspot_find_return(struct pmcs_reader *stack,
					     const struct pmcs_hotspot_layout *layout, __u64 address,
					     unsigned int words, __u64 *pc)
{
	for (; words && pmcs_read_word(stack, address, pc); words--, address += 8)
		if (pmcs_hotspot_owns(layout, *pc))
			return address;
	return 0;
}

/*
 * The interpreter is entering or leaving a method, and rbp is not that method's. r13 has
 * the caller's stack pointer on the way in, and rbx on the way out.
 */
static inline bool pmcs_hotspot_step_between(struct pmcs_reader *stack,
					     const struct pmcs_hotspot_layout *layout,
					     struct pmcs_hotspot_walk *walk)
{
	bool entering = walk->r13 - walk->sp < PMCS_HOTSPOT_LARGEST_FRAME;
	__u64 pc = entering ? walk->rax : walk->r13, top[2];

	if (!pmcs_read(stack, walk->sp, top, sizeof(top)))
		return false;
	if (entering && top[0] == walk->fp && pmcs_hotspot_owns(layout, top[1]))
		pc = top[1];
	else if (entering ? pmcs_hotspot_owns(layout, top[0]) : !pmcs_hotspot_owns(layout, pc))
		pc = top[0];
	return pmcs_hotspot_owns(layout, pc) &&
	       pmcs_hotspot_arrive(walk, pc, entering ? walk->r13 : walk->rbx, walk->fp, true);
}

/*
 * Compiled code leaves rbp alone, so it may be that of an interpreted frame further out.
 * A frame notes its stack pointer while it calls, which tells if anything lies between.
 */
static inline bool pmcs_hotspot_is_innermost(const struct pmcs_hotspot_walk *walk, __u64 last_sp)
{
	if (!last_sp)
		return true;
	if (-last_sp < PMCS_HOTSPOT_LARGEST_FRAME)
		last_sp = walk->fp + 8 * last_sp; /* from JDK 22, it counts words */
	return last_sp == walk->r13 || last_sp == walk->rbx ||
	       (last_sp < walk->fp && last_sp <= walk->sp + 8);
}

static inline bool pmcs_hotspot_step_interpreted(struct pmcs_reader *stack,
						 const struct pmcs_hotspot_layout *layout,
						 struct pmcs_hotspot_walk *walk,
						 struct pmcs_runtime_frame *found)
{
	__u64 slots[PMCS_HOTSPOT_SLOTS], filled = walk->fp - walk->sp, bcp;

	if (filled >= PMCS_HOTSPOT_LARGEST_FRAME || filled % 8)
		return walk->interrupted && pmcs_hotspot_step_between(stack, layout, walk);
	if (filled < 8ULL * PMCS_HOTSPOT_CALLER_FP) {
		/* The frame is being built, and the caller's stack pointer goes in first. */
		slots[0] = walk->r13;
		return walk->interrupted && (!filled || pmcs_read_word(stack, walk->fp - 8, slots)) &&
		       pmcs_read(stack, walk->fp, slots + 1, 16) &&
		       pmcs_hotspot_arrive(walk, slots[2], slots[0], slots[1], true);
	}
	if (!pmcs_read(stack, walk->fp - 8ULL * PMCS_HOTSPOT_CALLER_FP, slots, sizeof(slots)))
		return false;
	if (slots[PMCS_HOTSPOT_CALLER_SP] - walk->fp >= PMCS_HOTSPOT_LARGEST_FRAME ||
	    !pmcs_hotspot_owns(layout, slots[PMCS_HOTSPOT_CALLER_PC]) ||
	    (walk->interrupted && !pmcs_hotspot_is_innermost(walk, slots[PMCS_HOTSPOT_LAST_SP])))
		return walk->interrupted && pmcs_hotspot_step_between(stack, layout, walk);
	/* The frame's own bcp is only written for a call. */
	bcp = slots[PMCS_HOTSPOT_BCP];
	if (!slots[PMCS_HOTSPOT_LAST_SP] && walk->r13 &&
	    walk->r13 - bcp + PMCS_HOTSPOT_LONGEST_METHOD < 2ULL * PMCS_HOTSPOT_LONGEST_METHOD)
		bcp = walk->r13;
	found->code = slots[PMCS_HOTSPOT_METHOD];
	found->position = (__u32)bcp;
	found->variant = PMCS_HOTSPOT_INTERPRETED;
	found->tag = 0;
	return pmcs_hotspot_arrive(walk, slots[PMCS_HOTSPOT_CALLER_PC], slots[PMCS_HOTSPOT_CALLER_SP],
				   slots[PMCS_HOTSPOT_CALLER_FP], true);
}

static inline bool pmcs_hotspot_step_sized(struct pmcs_reader *stack,
					   const struct pmcs_hotspot_layout *layout,
					   const struct pmcs_hotspot_site *site,
					   struct pmcs_hotspot_walk *walk)
{
	bool is_java = site->code == PMCS_HOTSPOT_COMPILED;
	__u64 slot = walk->sp + site->frame_bytes - 8, pc, found;

	if (walk->interrupted && site->state == PMCS_HOTSPOT_RESERVED)
		return pmcs_read_word(stack, slot, &pc) &&
		       pmcs_hotspot_arrive(walk, pc, slot + 8, walk->fp, is_java);
	found = pmcs_hotspot_find_return(stack, layout, slot,
					 is_java && !walk->called_java ? PMCS_HOTSPOT_MOST_PUSHED : 1, &pc);
	/* Native code calls the stubs of upcalls. */
	if (!found && (is_java || !walk->called_java))
		return false;
	return pmcs_hotspot_step_by_record(stack, walk, slot - 8 + (found ? found - slot : 0), is_java);
}

/*
 * Fills in `found`, which is blank, and makes the registers the caller's. Returns false if
 * the stack is cut after this frame. An interpreted frame's tag is left 0.
 */
static inline bool pmcs_hotspot_step(struct pmcs_reader *stack,
				     const struct pmcs_hotspot_layout *layout,
				     const struct pmcs_hotspot_site *site,
				     struct pmcs_hotspot_walk *walk, struct pmcs_runtime_frame *found)
{
	__u8 state = walk->interrupted ? site->state : (__u8)PMCS_HOTSPOT_BUILT;
	bool is_java = site->code == PMCS_HOTSPOT_COMPILED;
	__u64 slot, pc;

	found->code = pmcs_hotspot_address(walk);
	found->tag = site->tag;
	if (site->code == PMCS_HOTSPOT_NOTHING)
		return false;
	if (site->code == PMCS_HOTSPOT_INTERPRETER)
		return pmcs_hotspot_step_interpreted(stack, layout, walk, found);
	if (site->original_pc && !walk->interrupted) {
		if (!pmcs_read_word(stack, walk->sp + site->original_pc - 1, &pc))
			return false;
		found->code = pc - 1;
	}
	if (site->code == PMCS_HOTSPOT_LEAF_STUB)
		return pmcs_read_word(stack, walk->sp, &pc) &&
		       pmcs_hotspot_arrive(walk, pc, walk->sp + 8, walk->fp, false);
	if (state == PMCS_HOTSPOT_PUSHED)
		return pmcs_hotspot_step_by_record(stack, walk, walk->sp, is_java);
	if (state == PMCS_HOTSPOT_EMPTY || (site->code == PMCS_HOTSPOT_BARE_STUB && !walk->called_java)) {
		slot = pmcs_hotspot_find_return(stack, layout, walk->sp,
						is_java ? 1 : PMCS_HOTSPOT_MOST_PUSHED, &pc);
		if (slot)
			return pmcs_hotspot_arrive(walk, pc, slot + 8, walk->fp, is_java);
		if (!is_java)
			return false;
	}
	if (is_java || site->code == PMCS_HOTSPOT_SIZED_STUB)
		return pmcs_hotspot_step_sized(stack, layout, site, walk);
	/* Where Java returns to any other stub, the rest of a virtual thread's frames are in the heap. */
	if (walk->called_java && walk->pc != layout->call_stub_return)
		return false;
	if (walk->fp - walk->sp >= PMCS_HOTSPOT_LARGEST_STUB_FRAME ||
	    !pmcs_hotspot_step_by_record(stack, walk, walk->fp, false))
		return false;
	/* The barrier at a method's entry pushes -1 before it makes its record. */
	if (walk->pc != ~0ULL)
		return true;
	return pmcs_read_word(stack, walk->sp, &pc) &&
	       pmcs_hotspot_arrive(walk, pc, walk->sp + 8, walk->fp, false);
}

#endif /* PMCSAMPLE_HOTSPOT_STEP_H */
