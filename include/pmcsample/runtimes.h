/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The frames of language runtimes, from /dev/pmcsample. Since ABI 1.4. The conventions
 * are those of abi.h and stacks.h.
 *
 *	ioctl(fd, PMCS_IOC_SET_STACKS, &stacks);	with PMCS_STACKS_WITH_RUNTIMES
 *	ioctl(fd, PMCS_IOC_SET_RUNTIME, &runtime);	for each process that has one
 *
 * A sample of such a process then has a PMCS_SECTION_RUNTIME_FRAMES. Its frames hold
 * addresses in the process, and the client reads their names from there.
 */
#ifndef PMCSAMPLE_RUNTIMES_H
#define PMCSAMPLE_RUNTIMES_H

#include <pmcsample/stacks.h>

#define PMCS_IOC_SET_RUNTIME _IO(0xBC, 0x56) /* struct pmcs_runtime_upload */

#define PMCS_MAX_RUNTIMES 8192
#define PMCS_MAX_RUNTIME_FRAMES 768

enum pmcs_runtime_kind {
	PMCS_RUNTIME_NONE = 0,
	PMCS_RUNTIME_CPYTHON = 1,
	PMCS_RUNTIME_HOTSPOT = 2, /* x86-64 only. Leave its code cache out of the ranges */
};

/* A word of a thread's own: at `offset` from its thread pointer, or from the word at `table`. */
struct pmcs_thread_slot {
	__s32 table; /* from the thread pointer; 0: none */
	__s32 offset;
};

#define PMCS_CPYTHON_SLOTS 2

/* How a frame tells that it is the first which one call of the evaluator runs. */
enum pmcs_cpython_entry {
	PMCS_CPYTHON_EVERY_FRAME = 0, /* to 3.10, where a frame's position is an index too */
	PMCS_CPYTHON_IS_ENTRY = 1, /* 3.11: its mark is set */
	PMCS_CPYTHON_ENTRY_FRAME = 2, /* a frame without code comes before it */
	PMCS_CPYTHON_BASE_FRAME = 3, /* the same, and one more ends each thread's chain */
};

/* The bytes are offsets, in the structure that begins their name. */
struct pmcs_cpython_layout {
	__u64 code_type; /* the address of PyCode_Type */
	struct pmcs_thread_slot slots[PMCS_CPYTHON_SLOTS]; /* the first that has a thread state */
	__u8 entry; /* enum pmcs_cpython_entry */
	__u8 index_shift; /* from such an index to bytes */
	__u8 has_cframe; /* the thread state leads to the frame through a _PyCFrame */
	__u8 thread_frame;
	__u8 cframe_frame;
	__u8 frame_bytes; /* how many to read */
	__u8 frame_previous;
	__u8 frame_code;
	__u8 frame_position;
	__u8 frame_mark; /* is_entry, or owner */
	__u8 frame_copy; /* tlbc_index, or 0 */
	__u8 code_bytes; /* how many to read */
	__u8 code_type_pointer;
	__u8 code_size; /* ob_size, or to 3.10 co_code */
	__u8 code_name;
	__u8 code_file;
	__u8 code_first_line;
	__u8 code_line_table;
	__u8 code_copies; /* co_tlbc */
	__u8 code_bytecode;
	__u8 text_length; /* the hash and the state follow it */
	__u8 text_kind_shift; /* in the state. The bits for compact and ASCII follow the kind's */
	__u8 text_ascii;
	__u8 text_compact;
};

#define PMCS_HOTSPOT_HEAPS 4

struct pmcs_hotspot_heap {
	__u64 start;
	__u64 end;
	__u64 segment_map;
};

/* The halfwords are offsets, in the structure that begins their name. */
struct pmcs_hotspot_layout {
	struct pmcs_hotspot_heap heaps[PMCS_HOTSPOT_HEAPS];
	__u64 call_stub_return;
	__u8 segment_shift;
	__u8 block_bytes; /* the header before each blob */
	__u8 block_used;
	__u8 is_compact; /* blobs hold offsets in place of addresses, and narrower sizes */
	__u16 nmethod_bytes;
	__u16 blob_name;
	__u16 blob_size;
	__u16 blob_header_size;
	__u16 blob_code;
	__u16 blob_frame_complete;
	__u16 blob_frame_size;
	__u16 nmethod_method;
	__u16 nmethod_compile_id;
	__u16 nmethod_deopt_handler;
	__u16 nmethod_deopt_mh_handler;
	__u16 nmethod_original_pc;
	__u16 method_const;
	__u16 const_pool;
	__u16 const_name_index;
	__u16 const_signature_index;
	__u16 pool_holder;
	__u16 pool_entries;
	__u16 class_name;
	__u16 symbol_length;
	__u16 symbol_body;
	__u16 reserved;
};

/* Any contents are safe, and wrong ones only cut walks short. */
struct pmcs_runtime {
	__u32 kind; /* enum pmcs_runtime_kind */
	__u32 reserved;
	union {
		__u64 room[31];
		struct pmcs_cpython_layout cpython;
		struct pmcs_hotspot_layout hotspot;
	};
};

/*
 * It holds for each process whose first stack starts there, as field 28 of /proc/PID/stat
 * tells. A fork keeps that address, and an exec draws another. PMCS_RUNTIME_NONE drops it
 * (else ENOENT). EINVAL: the kind is unknown, or stacks were set without runtimes.
 * ENOSPC: it would pass upload_bytes or PMCS_MAX_RUNTIMES.
 */
struct pmcs_runtime_upload {
	__u32 size;
	__u32 reserved;
	__u64 start_stack;
	struct pmcs_runtime runtime;
};

#define PMCS_SECTION_RUNTIME_FRAMES 21 /* struct pmcs_runtime_frames, after those of stacks.h */

enum pmcs_hotspot_frame {
	PMCS_HOTSPOT_IN_CODE = 0, /* `code` is in the code cache, and is to be named as it is */
	PMCS_HOTSPOT_INTERPRETED = 1, /* `code` is a Method; `position` is the low half of the bcp */
};

/*
 * Memory is reused, so `tag` tells what was at `code` when the sample was taken. It is 0 if
 * that could not be read. A field that a runtime does not use is 0.
 */
struct pmcs_runtime_frame {
	__u64 code; /* CPython: the code object */
	__u64 name; /* CPython: its strings, which often outlast it */
	__u64 file;
	__u32 tag;
	__u32 first_line;
	__u32 position; /* CPython: in bytes of bytecode */
	__u16 variant; /* CPython: a hash of the body. HotSpot: enum pmcs_hotspot_frame */
	__u16 call; /* CPython: which call of the evaluator runs it, from the innermost */
};

/*
 * Followed by `count` frames, innermost first. CPython's belong among the user frames
 * where those are in its evaluator. HotSpot has one for each user frame in its code cache.
 */
struct pmcs_runtime_frames {
	struct pmcs_section header;
	__u16 count;
	__u16 calls; /* CPython: the calls of the evaluator whose frames are all there */
	__u8 end; /* enum pmcs_stack_end */
	__u8 kind; /* enum pmcs_runtime_kind */
	__u8 reserved[2];
};

#endif /* PMCSAMPLE_RUNTIMES_H */
