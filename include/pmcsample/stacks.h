/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Call stacks from /dev/pmcsample. The conventions are those of abi.h.
 *
 *	ioctl(fd, PMCS_IOC_CONFIGURE, &config);
 *	ioctl(fd, PMCS_IOC_SET_STACKS, &stacks);
 *	ioctl(fd, PMCS_IOC_START, 0);
 *	on a sample with a PMCS_SECTION_USER_SLICE:
 *		ioctl(fd, PMCS_IOC_ADD_TABLE, &table);		for each new file
 *		ioctl(fd, PMCS_IOC_SET_RANGES, &ranges);	with the sample's key
 *	when the process maps code: PMCS_IOC_SET_RANGES with a new generation
 *	when it exits: PMCS_IOC_DROP_RANGES
 *
 * Every call fails with ENODATA before CONFIGURE, and the others also before
 * SET_STACKS. Uploads may be made while sampling, and end with the session.
 */
#ifndef PMCSAMPLE_STACKS_H
#define PMCSAMPLE_STACKS_H

#include <pmcsample/abi.h>

#define PMCS_IOC_SET_STACKS _IO(0xBC, 0x50) /* struct pmcs_stack_config */
#define PMCS_IOC_ADD_TABLE _IO(0xBC, 0x51) /* struct pmcs_table_upload */
#define PMCS_IOC_DROP_TABLE _IO(0xBC, 0x52) /* struct pmcs_drop */
#define PMCS_IOC_SET_RANGES _IO(0xBC, 0x53) /* struct pmcs_ranges_upload */
#define PMCS_IOC_DROP_RANGES _IO(0xBC, 0x54) /* struct pmcs_drop */
#define PMCS_IOC_STACK_STATS _IO(0xBC, 0x55) /* struct pmcs_stack_stats */

#define PMCS_DEFAULT_DEPTH 256
#define PMCS_MAX_DEPTH 4096
#define PMCS_MAX_KERNEL_DEPTH 256
#define PMCS_DEFAULT_SLICE_BYTES (1U << 15)
#define PMCS_MAX_SLICE_BYTES (1U << 18) /* before ABI 1.3, PMCS_MAX_BLIND_SLICE_BYTES */
#define PMCS_MAX_BLIND_SLICE_BYTES (1U << 16) /* of a stack whose end is not known */
#define PMCS_DEFAULT_UPLOAD_BYTES (1U << 28)
#define PMCS_MAX_TABLES 16384
#define PMCS_MAX_PROCESSES 32768
#define PMCS_MAX_RANGES 16384 /* of one process */

enum pmcs_stack_mode {
	PMCS_STACKS_FP = 1, /* user frames by frame pointer; takes no uploads (EINVAL) */
	PMCS_STACKS_UNWIND = 2, /* user frames by uploaded tables, or a slice */
};

/* Never copy stack contents: where a slice would follow, the stack ends as UNMAPPED. */
#define PMCS_STACKS_NO_SLICES (1U << 0)
/* Add PMCS_SECTION_USER_TOP where it applies, unless with NO_SLICES. From ABI 1.2. */
#define PMCS_STACKS_WITH_TOP (1U << 1)
/* Make room for the frames of runtimes.h. Only with PMCS_STACKS_UNWIND. From ABI 1.4. */
#define PMCS_STACKS_WITH_RUNTIMES (1U << 2)
/*
 * Take stacks for PMCS_EVENT_PRECISE too. Such a stack is the interrupt's, which comes
 * later: its first frame is not the sample's pc, and may be in another function or mode.
 * Its frames are the sample's callers only above a frame of the sampled function. From
 * ABI 1.6.
 */
#define PMCS_STACKS_WITH_PRECISE (1U << 3)

/*
 * Succeeds once in a session (then EALREADY), and not between START and STOP
 * (EBUSY). ENOSPC: the largest sample could fill over half a ring; rings of
 * 256 KiB suffice for slices of 64 KiB, and rings of 1 MiB for any setting. The
 * values in force are written back.
 */
struct pmcs_stack_config {
	__u32 size;
	__u32 flags; /* PMCS_STACKS_NO_SLICES and the three after it */
	__u32 mode; /* enum pmcs_stack_mode */
	__u32 depth; /* the most user frames, and kernel frames; 0: the default */
	__u32 slice_bytes; /* a multiple of 8; 0: the default */
	__u32 reserved;
	__u64 upload_bytes; /* the cap on uploads; 0: the default; cut to 1/8 of memory */
};

/* ---- Uploads ---- */

/*
 * A table in the format of unwind_table.h. ENOEXEC: it is malformed. EEXIST: the
 * ID is taken. ENOSPC: it would pass upload_bytes or PMCS_MAX_TABLES.
 */
struct pmcs_table_upload {
	__u32 size;
	__u32 id; /* the client's choice; not 0 */
	__u64 data; /* const void * */
	__u64 bytes;
};

/*
 * ENOENT if there is no such thing. A dropped table's ID is free at once, but
 * ranges that use the table keep it, and its share of upload_bytes, until they go.
 */
struct pmcs_drop {
	__u32 size;
	__u32 id; /* a table's ID, or a process's tgid */
};

/* With a tgid, tells one program's run from all others. Copy it from a sample. */
struct pmcs_process_key {
	__u64 start_time;
	__u64 exec_id;
};

#define PMCS_FRAME_POINTERS 0 /* in place of a table */

struct pmcs_range {
	__u64 start;
	__u64 end; /* exclusive */
	__u64 file_offset; /* of start */
	__u32 table; /* an ID, or PMCS_FRAME_POINTERS */
	__u32 reserved;
};

/*
 * Replaces all that is known of the tgid, whatever its key was. The ranges ascend
 * and do not overlap (else EINVAL). Leave out code whose table is not ready: a
 * walk that reaches it goes on as a slice. ENOENT: a table is unknown. ENOSPC: it
 * would pass upload_bytes or PMCS_MAX_PROCESSES. A failure changes nothing.
 */
struct pmcs_ranges_upload {
	__u32 size;
	__u32 tgid;
	struct pmcs_process_key key;
	__u32 generation; /* the client's choice; not 0 */
	__u32 count; /* at most PMCS_MAX_RANGES */
	__u64 ranges; /* const struct pmcs_range * */
};

/* All output. Each stored sample with a user stack is either walked or copied. */
struct pmcs_stack_stats {
	__u32 size;
	__u32 reserved;
	__u64 walked; /* in place, to the stack's end or to a cut */
	__u64 copied; /* with a slice */
	__u64 cut; /* the part of `walked` that is not whole */
	__u64 upload_bytes; /* held by tables and ranges */
	__u64 table_bytes; /* the tables' part of that */
	__u32 tables;
	__u32 processes;
};

/* ---- Samples ---- */

/* Section types, in the order in which they come. A guest's samples have none. */
#define PMCS_SECTION_KERNEL_FRAMES 16 /* struct pmcs_kernel_frames, if in kernel mode */
#define PMCS_SECTION_USER_FRAMES 17 /* struct pmcs_user_frames, if there is a user stack */
#define PMCS_SECTION_USER_SLICE 18 /* struct pmcs_user_slice, if those end as SLICE */
#define PMCS_SECTION_USER_LINK 19 /* struct pmcs_user_link, on arm64 with PMCS_STACKS_FP */
#define PMCS_SECTION_USER_TOP 20 /* struct pmcs_user_top, on x86 with PMCS_STACKS_WITH_TOP */

/* How a list of frames ends. All but the first two mean that the stack is cut. */
enum pmcs_stack_end {
	PMCS_END_WHOLE = 0, /* at the thread's entry point, or a chain's null frame pointer */
	PMCS_END_SLICE = 1, /* the rest is to be unwound from the slice */
	PMCS_END_DEPTH = 2, /* at the depth limit */
	PMCS_END_UNREADABLE = 3, /* the stack is unmapped, paged out or was not copied */
	PMCS_END_UNMAPPED = 4, /* the next frame is in no known code */
	PMCS_END_NO_RULE = 5, /* the table cannot express the frame, or needs a lost register */
	PMCS_END_GARBAGE = 6, /* a frame or return address that cannot be one; a loop */
	PMCS_END_NO_ROOM = 7, /* the ring was too full for a slice */
	PMCS_END_NO_REGISTERS = 8, /* entering or leaving the kernel; there are no frames */
};

/*
 * Both lists are followed by `count` __u64 addresses, innermost first. The first is
 * the interrupted pc itself (for the user frames of a sample in the kernel, where
 * the thread will resume). Each is to be named AS IT IS: a return address has had 1
 * taken off, so that it lies in the call, and an interrupted pc has not.
 */
struct pmcs_kernel_frames {
	struct pmcs_section header;
	__u16 count;
	__u8 end; /* enum pmcs_stack_end */
	__u8 reserved[5];
};

struct pmcs_user_frames {
	struct pmcs_section header;
	__u16 count;
	__u8 end; /* enum pmcs_stack_end */
	__u8 reserved;
	__u32 generation; /* of the ranges that were used; 0: none were */
	struct pmcs_process_key key;
};

/*
 * The registers at the first user frame. A function with no frame record has its
 * caller in `link` and not among the frames. Its unwind rule tells if that is so.
 */
struct pmcs_user_link {
	struct pmcs_section header;
	__u64 link; /* a return address, without its signature */
	__u64 sp;
	__u64 fp;
};

/*
 * It comes if the first step went by the frame pointer, and there is no slice. A
 * function with no frame record has its caller in `words` and not among the frames.
 */
struct pmcs_user_top {
	struct pmcs_section header;
	__u32 flags; /* PMCS_REGISTERS_32BIT */
	__u32 reserved;
	__u64 sp;
	__u64 fp;
	__u64 words[8]; /* the stack from sp up */
};

#define PMCS_REGISTER_COUNT 32

#define PMCS_REGISTERS_32BIT (1U << 0) /* of a 32-bit program */
#define PMCS_REGISTERS_CALLER (1U << 1) /* pc is a return address */
#define PMCS_REGISTERS_CHAINED (1U << 2) /* reached by a frame pointer */

/* One frame's registers. A 32-bit program's go by the numbers of their 64-bit forms. */
struct pmcs_registers {
	__u64 pc;
	__u32 flags; /* PMCS_REGISTERS_* */
	__u32 known; /* bit n: value[n] is the register's value */
	__u32 spilled; /* bit n: it is the address of the value; never in a sample */
	__u32 reserved;
	__u64 signature_mask; /* the bits of a return address that are not address */
	__u64 value[PMCS_REGISTER_COUNT]; /* by DWARF number */
};

/*
 * The first frame that is NOT among the user frames. Followed, up to the section's
 * size, by the stack from that frame's stack pointer. Absent pages read as zeros.
 */
struct pmcs_user_slice {
	struct pmcs_section header;
	struct pmcs_registers registers;
};

#endif /* PMCSAMPLE_STACKS_H */
