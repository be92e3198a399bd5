// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <pmcsample/unwind_step.h>

#include "runtimes.h"
#include "thread.h"
#include "uprobes.h"
#include "walk.h"

/* Starting a copy from user memory costs more than this much of it, which holds several frames. */
#define WINDOW_BYTES 512
#define LARGEST_LIKELY_STACK SZ_8M
#define LARGEST_READ (2 * sizeof(u64))

struct pmcs_walker {
	u64 *next_frame;
	u32 room; /* for frames, when the walk proper begins */
	const struct pmcs_process *process;
	const struct pmcs_code *code; /* the last frame's, which is most often the next one's */
	struct pmcs_rule_cache *rules;
	u64 serial; /* the process's */
	u64 sp;
	u64 stack_bytes; /* from sp up; 0 if it is not known where the stack ends */
	u64 window_address;
	u64 word_offsets; /* a whole word can be read at each offset below this */
	bool has_given_up;
	bool is_probed;
	struct pmcs_reading reading;
	u8 window[WINDOW_BYTES + LARGEST_READ] __aligned(8);
};

/*
 * It reaches into no page but those that are asked for, and is wide only in the
 * thread's stack: a stray frame pointer may point at a device's registers. A fault is
 * slow, and a table could arrange for one in every frame, so the first ends all reading.
 */
static noinline bool move_window(struct pmcs_walker *walker, u64 address, u32 bytes)
{
	if (address - walker->sp < walker->stack_bytes)
		bytes = clamp_t(u32, PAGE_SIZE - offset_in_page(address), bytes, WINDOW_BYTES);
	walker->has_given_up = walker->has_given_up || !pmcs_has_time_left(&walker->reading) ||
			       !pmcs_read_user(&walker->reading, walker->window, address, bytes);
	walker->window_address = address;
	walker->word_offsets = walker->has_given_up ? 0 : bytes - sizeof(u64) + 1;
	return !walker->has_given_up;
}

static __always_inline bool pmcs_walker_read(struct pmcs_walker *walker, u64 address, void *to,
					     u32 bytes)
{
	u64 offset = address - walker->window_address;

	if (unlikely(offset >= walker->word_offsets ||
		     offset + bytes - sizeof(u64) >= walker->word_offsets)) {
		if (!move_window(walker, address, bytes))
			return false;
		offset = 0;
	}
	/* The program chooses the offset, so not even a speculative read may leave the window. */
	OPTIMIZER_HIDE_VAR(offset);
	memcpy(to, walker->window + offset % WINDOW_BYTES, bytes);
	return true;
}

static const struct pmcs_code *find_code(const struct pmcs_process *process, u64 address)
{
	u32 low = 0, high = process->count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;
		const struct pmcs_code *code = &process->code[middle];

		if (address < code->start)
			high = middle;
		else if (address >= code->end)
			low = middle + 1;
		else
			return code;
	}
	return NULL;
}

static bool pmcs_walker_find(struct pmcs_walker *walker, u64 address,
			     const struct pmcs_unwind_rule **rule)
{
	const struct pmcs_code *code = walker->code;

	if (!code || address < code->start || address >= code->end)
		code = find_code(walker->process, address);
	if (!code)
		return false;
	walker->code = code;
	*rule = NULL;
	if (code->table)
		*rule = pmcs_unwind_lookup(&code->table->header,
					   address - code->start + code->file_offset);
	return true;
}

static noinline void cache_rule(struct pmcs_walker *walker, struct pmcs_cached_rule *entry,
				u64 address)
{
	const struct pmcs_unwind_rule *rule = NULL;

	pmcs_walker_find(walker, address, &rule);
	pmcs_cached_rule_fill(entry, walker->serial, address, rule);
}

static __always_inline const struct pmcs_short_rule *
pmcs_walker_find_short(struct pmcs_walker *walker, u64 address)
{
	struct pmcs_cached_rule *entry = pmcs_rule_cache_entry(walker->rules, walker->serial, address);

	if (unlikely(!pmcs_cached_rule_is_for(entry, walker->serial, address)))
		cache_rule(walker, entry, address);
	return &entry->rule;
}

static void pmcs_walker_add(struct pmcs_walker *walker, u64 frame)
{
	*walker->next_frame++ = frame;
}

static __always_inline void pmcs_walker_arrive(struct pmcs_walker *walker,
					       struct pmcs_registers *regs)
{
	if (unlikely(walker->is_probed) && IS_ENABLED(CONFIG_UPROBES))
		regs->pc = pmcs_uprobes_real_return(regs->pc, regs->value[PMCS_REGISTER_SP],
						    regs->value[PMCS_REGISTER_FP], regs->flags);
}

/* The copy of the registers never escapes, so the compiler keeps it in the CPU's. */
static __always_inline enum pmcs_stack_end follow_chain(struct pmcs_walker *walker,
							const struct pmcs_registers *start,
							u32 flags, u32 room)
{
	struct pmcs_registers user = {
		.pc = start->pc,
		.flags = flags,
		.known = BIT(PMCS_REGISTER_SP) | BIT(PMCS_REGISTER_FP),
		.signature_mask = start->signature_mask,
		.value[PMCS_REGISTER_SP] = start->value[PMCS_REGISTER_SP],
		.value[PMCS_REGISTER_FP] = start->value[PMCS_REGISTER_FP],
	};
	int end;

	pmcs_walker_add(walker, pmcs_frame_address(start));
	while ((end = pmcs_step_by_frame_pointer(walker, &user, false)) == PMCS_GO_ON) {
		if (!--room)
			return PMCS_END_DEPTH;
		pmcs_walker_arrive(walker, &user);
		pmcs_walker_add(walker, user.pc - 1);
	}
	return end;
}

static noinline enum pmcs_stack_end walk_frame_pointers(struct pmcs_walker *walker,
							const struct pmcs_registers *user, u32 room)
{
	if (unlikely(user->flags & PMCS_REGISTERS_32BIT))
		return follow_chain(walker, user, PMCS_REGISTERS_32BIT, room);
	return follow_chain(walker, user, 0, room);
}

/*
 * The first thread's frames end below its arguments and environment, and another's
 * below its thread pointer. On a stack of the program's own, this is just large.
 */
static u64 distance_to_stack_end(u64 sp)
{
	return min_t(u64, READ_ONCE(current->mm->start_stack) - sp, pmcs_arch_thread_pointer() - sp);
}

/* The probes' page has no rules, but makes a frame like any other code. */
static noinline void begin_among_probes(struct pmcs_walker *walker, struct pt_regs *regs,
					struct pmcs_registers *user)
{
	u64 pc = user->pc;

	walker->is_probed = true;
	if (walker->room > 1 && pmcs_uprobes_leave(user, !user_mode(regs))) {
		pmcs_walker_add(walker, pc);
		walker->room--;
	}
}

static __always_inline bool begin_walk(struct pmcs_walker *walker, struct pt_regs *regs,
				       bool all_registers, struct pmcs_registers *user)
{
	u64 distance;

	if (!pmcs_arch_user_registers(regs, all_registers, user))
		return false;
	if (pmcs_is_probed())
		begin_among_probes(walker, regs, user);
	walker->sp = user->value[PMCS_REGISTER_SP];
	distance = distance_to_stack_end(walker->sp);
	walker->stack_bytes = distance <= LARGEST_LIKELY_STACK ? distance : 0;
	return true;
}

/* A large frame can hold pages that were never touched, so a fault is not the end. */
static u32 copy_stack(struct pmcs_walker *walker, void *to, u64 sp, u32 bytes)
{
	u32 done, part, filled = 0;

	for (done = 0; done < bytes && pmcs_has_time_left(&walker->reading); done += part) {
		u32 in_page = min_t(u32, bytes - done, PAGE_SIZE - offset_in_page(sp + done));

		part = min_t(u32, in_page, WINDOW_BYTES);
		if (pmcs_read_user(&walker->reading, to + done, sp + done, part)) {
			filled = done + part;
		} else {
			part = in_page;
			memset(to + done, 0, part);
		}
	}
	return round_down(filled, 8);
}

static noinline void write_slice(const struct pmcs_stacks *stacks, struct pmcs_walker *walker,
				 struct pmcs_registers *user, struct pmcs_sections *sections)
{
	struct pmcs_user_slice *slice = sections->end;
	u64 sp = user->value[PMCS_REGISTER_SP];
	u64 distance = distance_to_stack_end(sp);
	u32 bytes = min_t(u64, distance <= LARGEST_LIKELY_STACK ? distance : PMCS_MAX_BLIND_SLICE_BYTES,
			  stacks->slice_room - sizeof(*slice));
	unsigned int i;

	memset(slice, 0, sizeof(*slice));
	/* What callees have saved lies below the slice, so it must be fetched now. */
	for (i = 0; i < PMCS_GENERAL_REGISTERS; i++)
		if (pmcs_register_load(walker, user, i) == PMCS_GO_ON)
			slice->registers.value[i] = user->value[i];
	slice->registers.pc = user->pc;
	slice->registers.flags = user->flags;
	slice->registers.known = user->known;
	slice->registers.signature_mask = user->signature_mask;
	bytes = copy_stack(walker, slice + 1, sp, round_up(bytes, 8));
	if (pmcs_is_probed())
		pmcs_uprobes_restore(slice + 1, sp, bytes, user->flags);
	bytes += sizeof(*slice);
	slice->header.size = bytes;
	slice->header.type = PMCS_SECTION_USER_SLICE;
	sections->end += bytes;
}

static void write_link(const struct pmcs_registers *user, struct pmcs_sections *sections)
{
	u64 caller = user->value[PMCS_ARM64_LINK] & ~user->signature_mask;
	struct pmcs_user_link *link = sections->end;

	if (pmcs_is_probed())
		caller = pmcs_uprobes_real_return(caller, user->value[PMCS_REGISTER_SP],
						  user->value[PMCS_REGISTER_FP],
						  PMCS_REGISTERS_CHAINED);
	*link = (struct pmcs_user_link){
		.header = { .size = sizeof(*link), .type = PMCS_SECTION_USER_LINK },
		.link = caller,
		.sp = user->value[PMCS_REGISTER_SP],
		.fp = user->value[PMCS_REGISTER_FP],
	};
	sections->end = link + 1;
}

static noinline void write_top(struct pmcs_walker *walker, u64 fp, u32 flags,
			       struct pmcs_sections *sections)
{
	struct pmcs_user_top *top = sections->end;

	if (!pmcs_read_user(&walker->reading, top->words, walker->sp, sizeof(top->words)))
		return;
	if (walker->is_probed && IS_ENABLED(CONFIG_UPROBES))
		pmcs_uprobes_restore(top->words, walker->sp, sizeof(top->words), flags);
	top->header = (struct pmcs_section){ .size = sizeof(*top), .type = PMCS_SECTION_USER_TOP };
	top->flags = flags & PMCS_REGISTERS_32BIT;
	top->reserved = 0;
	top->sp = walker->sp;
	top->fp = fp;
	sections->end = top + 1;
}

/* Whether the step from the first frame went by the frame pointer. */
static bool begins_without_rule(struct pmcs_walker *walker, u64 pc)
{
	const struct pmcs_unwind_rule *rule;

	return pmcs_walker_find_short(walker, pc)->kind == PMCS_SHORT_NONE &&
	       pmcs_walker_find(walker, pc, &rule) && (!rule || rule->kind == PMCS_FRAME_UNDESCRIBED);
}

/* Sets `generation` if the process has ranges. */
static noinline enum pmcs_stack_end walk_tables(struct pmcs_stacks *stacks,
						struct pmcs_walker *walker,
						struct pmcs_registers *user,
						struct pmcs_process_key key, u32 *generation,
						bool *needs_top)
{
	walker->process = pmcs_uploads_find(&stacks->uploads, current->tgid, key);
	if (!walker->process)
		return PMCS_END_UNMAPPED;
	walker->rules = walker->rules ?: this_cpu_read(stacks->cpus->rules);
	walker->serial = walker->process->serial;
	*generation = walker->process->generation;
	*needs_top = stacks->with_top && begins_without_rule(walker, pmcs_frame_address(user));
	return pmcs_walk(walker, user, walker->room, !walker->is_probed);
}

/* Goes on from code that is in none of the ranges, while that is the runtime's own. */
static noinline enum pmcs_stack_end walk_runtime(struct pmcs_walker *walker,
						 struct pmcs_runtime_walk *runtime,
						 struct pmcs_registers *user, const u64 *frames_end)
{
	enum pmcs_stack_end end = PMCS_END_UNMAPPED;

	/* Each round adds a frame, or ends the walk. */
	while (end == PMCS_END_UNMAPPED && pmcs_runtime_owns(runtime->runtime, pmcs_frame_address(user))) {
		pmcs_register_load(walker, user, PMCS_REGISTER_FP);
		if (!pmcs_runtime_walk_code(runtime, user, &walker->next_frame,
					    frames_end - walker->next_frame))
			return walker->next_frame == frames_end ? PMCS_END_DEPTH : PMCS_END_GARBAGE;
		end = pmcs_walk(walker, user, frames_end - walker->next_frame, false);
	}
	return end;
}

static void count_stack(struct pmcs_stacks *stacks, enum pmcs_stack_end end)
{
	if (end == PMCS_END_WHOLE)
		this_cpu_inc(stacks->cpus->whole);
	else if (end == PMCS_END_SLICE)
		this_cpu_inc(stacks->cpus->copied);
	else
		this_cpu_inc(stacks->cpus->cut);
}

static __always_inline void write_user_stack(struct pmcs_stacks *stacks, struct pt_regs *regs,
					     struct pmcs_sections *sections)
{
	/* A thread that still has its mm has not been released, so neither has its leader. */
	struct pmcs_process_key key = { current->group_leader->start_time, current->self_exec_id };
	struct pmcs_user_frames *list = sections->end;
	struct pmcs_walker walker = {
		.next_frame = (u64 *)(list + 1),
		.room = stacks->user_depth,
		.rules = sections->rules,
		.reading.max_cycles = (u64)PMCS_MAX_READING_MS * stacks->cycles_per_ms,
	};
	const struct pmcs_runtime *runtime = pmcs_uploads_find_runtime(&stacks->uploads);
	struct pmcs_runtime_walk language;
	struct pmcs_registers user;
	enum pmcs_stack_end end;
	bool needs_top = false;
	u32 generation = 0;
	u64 first_fp = 0;

	if (unlikely(runtime))
		language = (struct pmcs_runtime_walk){
			.runtime = runtime,
			.reading = &walker.reading,
			.frames = sections->limit - PMCS_MAX_RUNTIME_FRAMES * sizeof(*language.frames),
		};
	if (!begin_walk(&walker, regs, stacks->uses_tables, &user)) {
		end = PMCS_END_NO_REGISTERS;
	} else if (stacks->uses_tables) {
		first_fp = user.value[PMCS_REGISTER_FP];
		end = walk_tables(stacks, &walker, &user, key, &generation, &needs_top);
		if (unlikely(runtime) && end == PMCS_END_UNMAPPED && walker.process)
			end = walk_runtime(&walker, &language, &user,
					   (u64 *)(list + 1) + stacks->user_depth);
	} else {
		first_fp = user.value[PMCS_REGISTER_FP];
		needs_top = true;
		end = walk_frame_pointers(&walker, &user, walker.room);
	}

	if (end == PMCS_END_UNMAPPED) {
		if (stacks->slice_room)
			end = sections->may_slice ? PMCS_END_SLICE : PMCS_END_NO_ROOM;
		/* With no slice to carry it, the pc must still be in the list. */
		if (end != PMCS_END_SLICE && walker.next_frame == (u64 *)(list + 1))
			pmcs_walker_add(&walker, user.pc);
	}
	sections->end = walker.next_frame;
	*list = (struct pmcs_user_frames){
		.header = { .size = sections->end - (void *)list, .type = PMCS_SECTION_USER_FRAMES },
		.count = walker.next_frame - (u64 *)(list + 1),
		.end = end,
		.generation = generation,
		.key = key,
	};
	count_stack(stacks, end);
	if (end == PMCS_END_SLICE)
		write_slice(stacks, &walker, &user, sections);
	if (PMCS_HAS_LINK_REGISTER && !stacks->uses_tables && end != PMCS_END_NO_REGISTERS &&
	    user.known & BIT(PMCS_ARM64_LINK))
		write_link(&user, sections);
	if (needs_top && stacks->with_top && end != PMCS_END_SLICE && pmcs_has_time_left(&walker.reading))
		write_top(&walker, first_fp, user.flags, sections);
	if (unlikely(runtime))
		sections->end = pmcs_runtime_write(&language, sections->end);
}

noinline void pmcs_walk_write_kernel(u32 depth, struct pt_regs *regs, struct pmcs_sections *sections)
{
	struct pmcs_kernel_frames *list = sections->end;
	enum pmcs_stack_end end;
	u32 count = pmcs_arch_kernel_frames(regs, (u64 *)(list + 1), depth, &end);
	u32 bytes = sizeof(*list) + count * sizeof(u64);

	*list = (struct pmcs_kernel_frames){
		.header = { .size = bytes, .type = PMCS_SECTION_KERNEL_FRAMES },
		.count = count,
		.end = end,
	};
	sections->end += bytes;
}

void pmcs_walk_write(struct pmcs_stacks *stacks, struct pt_regs *regs,
		     struct pmcs_sections *sections)
{
	if (!user_mode(regs))
		pmcs_walk_write_kernel(stacks->kernel_depth, regs, sections);
	/* Under Xen, registers of user mode can be another domain's, whatever task runs here. */
	if (user_mode(regs) ? !!current->mm : pmcs_thread_has_user_mode(current))
		write_user_stack(stacks, regs, sections);
}
