/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walk along a CPython thread's frames. A step has no loop, and reads memory at
 * most seven times. runtime_step.h says what the including file defines.
 */
#ifndef PMCSAMPLE_CPYTHON_STEP_H
#define PMCSAMPLE_CPYTHON_STEP_H

#include <pmcsample/runtime_step.h>

/* A frame of this owner or a higher one runs no code. */
#define PMCS_CPYTHON_FIRST_IDLE_OWNER 3
/* Every other frame may be such a one. */
#define PMCS_CPYTHON_MOST_STEPS (2 * PMCS_MAX_RUNTIME_FRAMES)

struct pmcs_cpython_walk {
	__u64 frame; /* the next one; 0 at the chain's end */
	__u64 file; /* the last frame's, which is most often the next one's */
	__u64 file_hash;
	__u32 calls; /* those of the evaluator that have been passed */
	__u32 call_has_frames;
	struct pmcs_object object;
};

enum pmcs_cpython_result {
	PMCS_CPYTHON_FOUND,
	PMCS_CPYTHON_PASSED, /* it was a frame without code */
	PMCS_CPYTHON_BROKEN,
};

struct pmcs_cpython_text {
	__u64 start;
	__u64 length; /* in characters */
	__u32 width; /* of each, in bytes */
};

/* False unless the characters lie in the string object itself, as they do in any name. */
static __always_inline bool pmcs_cpython_find_text(struct pmcs_reader *reader,
						   const struct pmcs_cpython_layout *layout,
						   __u64 string, struct pmcs_cpython_text *text)
{
	__u64 header[3], state;

	if (!pmcs_read(reader, string + layout->text_length, header, sizeof(header)))
		return false;
	state = header[2] >> layout->text_kind_shift % 32;
	text->start = string + (state & 16 ? layout->text_ascii : layout->text_compact);
	text->length = header[0];
	text->width = state & 7;
	return state & 8;
}

static __always_inline __u64 pmcs_cpython_hash(struct pmcs_reader *reader,
					       const struct pmcs_cpython_layout *layout, __u64 string)
{
	struct pmcs_cpython_text text;

	if (!pmcs_cpython_find_text(reader, layout, string, &text))
		return 0;
	return pmcs_hash_text(reader, text.start, text.length * text.width);
}

/* Fills in what the code object at frame->code tells, all but the tag. */
static __always_inline bool pmcs_cpython_read_code(struct pmcs_reader *reader,
						   const struct pmcs_cpython_layout *layout,
						   struct pmcs_object *code,
						   struct pmcs_runtime_frame *frame)
{
	if (!pmcs_read_object(reader, frame->code, layout->code_bytes, code) ||
	    pmcs_field(code, layout->code_type_pointer) != layout->code_type)
		return false;
	frame->name = pmcs_field(code, layout->code_name);
	frame->file = pmcs_field(code, layout->code_file);
	frame->first_line = (__u32)pmcs_field(code, layout->code_first_line);
	frame->variant = pmcs_mix(pmcs_mix(0, pmcs_field(code, layout->code_size)),
				  pmcs_field(code, layout->code_line_table)) >> 48;
	return true;
}

static __always_inline __u64 pmcs_read_thread_slot(struct pmcs_reader *reader, __u64 thread_pointer,
						   struct pmcs_thread_slot slot)
{
	__u64 word = thread_pointer;

	if (slot.table && !pmcs_read_word(reader, thread_pointer + slot.table, &word))
		return 0;
	return slot.offset || slot.table ?
		       (pmcs_read_word(reader, word + slot.offset, &word) ? word : 0) : 0;
}

/* A thread that runs no Python code gets an empty chain. */
static __always_inline bool pmcs_cpython_begin(struct pmcs_reader *reader,
					       const struct pmcs_cpython_layout *layout,
					       __u64 thread_pointer, struct pmcs_cpython_walk *walk)
{
	__u64 word = pmcs_read_thread_slot(reader, thread_pointer, layout->slots[0]);

	walk->frame = 0;
	walk->file = 0;
	walk->file_hash = 0;
	walk->calls = 0;
	walk->call_has_frames = false;
	if (!word)
		word = pmcs_read_thread_slot(reader, thread_pointer, layout->slots[1]);
	if (!word)
		return true;
	if (!pmcs_read_word(reader, word + layout->thread_frame, &word) ||
	    (layout->has_cframe && !pmcs_read_word(reader, word + layout->cframe_frame, &word)))
		return false;
	walk->frame = word;
	return true;
}

/* A free-threaded interpreter gives each thread a copy of the bytecode. */
static __always_inline __u32 pmcs_cpython_position(struct pmcs_reader *reader,
						   const struct pmcs_cpython_layout *layout,
						   const struct pmcs_object *code, __u64 address,
						   __u64 position, __u32 copy)
{
	__u64 bytecode = address + layout->code_bytecode;

	if (layout->entry == PMCS_CPYTHON_EVERY_FRAME)
		return (__u32)position << layout->index_shift % 32;
	if (copy && !pmcs_read_word(reader, pmcs_field(code, layout->code_copies) + 8 + 8ULL * copy,
				    &bytecode))
		return ~0U;
	return (__u32)(position - bytecode);
}

/* walk->frame is not 0. */
static __always_inline enum pmcs_cpython_result
pmcs_cpython_step(struct pmcs_reader *reader, const struct pmcs_cpython_layout *layout,
		  struct pmcs_cpython_walk *walk, struct pmcs_runtime_frame *found)
{
	struct pmcs_object *object = &walk->object;
	__u64 position;
	__u32 copy;
	__u8 mark;

	if (!pmcs_read_object(reader, walk->frame, layout->frame_bytes, object))
		return PMCS_CPYTHON_BROKEN;
	walk->frame = pmcs_field(object, layout->frame_previous);
	mark = (__u8)pmcs_field(object, layout->frame_mark);
	if (layout->entry >= PMCS_CPYTHON_ENTRY_FRAME && mark >= PMCS_CPYTHON_FIRST_IDLE_OWNER) {
		if (walk->frame || walk->call_has_frames || layout->entry != PMCS_CPYTHON_BASE_FRAME)
			walk->calls++;
		walk->call_has_frames = false;
		return PMCS_CPYTHON_PASSED;
	}
	position = pmcs_field(object, layout->frame_position);
	copy = layout->frame_copy ? (__u32)pmcs_field(object, layout->frame_copy) : 0;
	/* From 3.14, the low bits say how the reference is counted. */
	found->code = pmcs_field(object, layout->frame_code) & ~3ULL;
	if (!pmcs_cpython_read_code(reader, layout, object, found))
		return PMCS_CPYTHON_BROKEN;
	found->position = pmcs_cpython_position(reader, layout, object, found->code, position, copy);
	if (found->file != walk->file) {
		walk->file = found->file;
		walk->file_hash = pmcs_cpython_hash(reader, layout, walk->file);
	}
	found->tag = pmcs_tag_of(pmcs_cpython_hash(reader, layout, found->name), walk->file_hash);
	found->call = walk->calls;
	walk->call_has_frames = layout->entry >= PMCS_CPYTHON_ENTRY_FRAME ||
				(layout->entry == PMCS_CPYTHON_IS_ENTRY && !mark);
	walk->calls += !walk->call_has_frames;
	return PMCS_CPYTHON_FOUND;
}

/* For a walk that has not broken. A chain that ends within a call was being linked. */
static __always_inline enum pmcs_stack_end pmcs_cpython_end(const struct pmcs_cpython_walk *walk)
{
	if (walk->frame)
		return PMCS_END_DEPTH;
	return walk->call_has_frames ? PMCS_END_GARBAGE : PMCS_END_WHOLE;
}

#endif /* PMCSAMPLE_CPYTHON_STEP_H */
