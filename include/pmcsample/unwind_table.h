/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The unwind table of one file, in the machine's byte order:
 *
 *	struct pmcs_unwind_header header;
 *	__u32 pages[page_count + 1];	the first row of each page, then row_count
 *	__u32 rows[row_count];		PMCS_UNWIND_ROW(), ascending within a page
 *	struct pmcs_unwind_rule rules[rule_count];
 *
 * A row's rule holds from its file offset up to the next row's, across pages.
 * The module and the daemon both compile the functions here.
 */
#ifndef PMCSAMPLE_UNWIND_TABLE_H
#define PMCSAMPLE_UNWIND_TABLE_H

#include <linux/types.h>
#ifdef __KERNEL__
#include <linux/nospec.h>
#define pmcs_checked_index(index, count) array_index_nospec(index, count)
#else
#include <stdbool.h>
#include <stddef.h>
#define pmcs_checked_index(index, count) ((void)(count), (index))
#endif

/* Each machine's number in ELF, and its registers' in DWARF. */
#define PMCS_X86_MACHINE 62
#define PMCS_X86_REGISTERS 16
#define PMCS_X86_RBX 3
#define PMCS_X86_FP 6
#define PMCS_X86_SP 7

#define PMCS_ARM64_MACHINE 183
#define PMCS_ARM64_REGISTERS 32
#define PMCS_ARM64_FP 29
#define PMCS_ARM64_LINK 30
#define PMCS_ARM64_SP 31

/* The machine whose stacks are walked. A test may choose the other. */
#ifndef PMCS_UNWIND_MACHINE
#if defined(__x86_64__)
#define PMCS_UNWIND_MACHINE PMCS_X86_MACHINE
#elif defined(__aarch64__)
#define PMCS_UNWIND_MACHINE PMCS_ARM64_MACHINE
#else
#error "pmcsample unwinds stacks on x86-64 and arm64 only"
#endif
#endif

/* Beyond the innermost frame, only SP, FP and BASE are followed. */
#if PMCS_UNWIND_MACHINE == PMCS_X86_MACHINE
#define PMCS_HAS_LINK_REGISTER 0
#define PMCS_GENERAL_REGISTERS PMCS_X86_REGISTERS
#define PMCS_REGISTER_SP PMCS_X86_SP
#define PMCS_REGISTER_FP PMCS_X86_FP
#define PMCS_REGISTER_BASE PMCS_X86_RBX /* the dynamic loader's trampolines base frames on it */
#else
#define PMCS_HAS_LINK_REGISTER 1
#define PMCS_GENERAL_REGISTERS PMCS_ARM64_REGISTERS
#define PMCS_REGISTER_SP PMCS_ARM64_SP
#define PMCS_REGISTER_FP PMCS_ARM64_FP
#define PMCS_REGISTER_BASE PMCS_ARM64_LINK /* a signal may have interrupted a leaf */
#endif

#define PMCS_REGISTER_BIT(number) (1U << (number))

#define PMCS_UNWIND_MAGIC 0x55434d50 /* "PMCU" */
#define PMCS_UNWIND_VERSION 1
#define PMCS_UNWIND_MAX_BYTES (1U << 24)

#define PMCS_UNWIND_PAGE_BITS 12
#define PMCS_UNWIND_RULE_BITS 20
#define PMCS_UNWIND_RULE_MASK ((1U << PMCS_UNWIND_RULE_BITS) - 1)
/* The shift leaves just the offset within its page. */
#define PMCS_UNWIND_ROW(offset, rule) ((__u32)(offset) << PMCS_UNWIND_RULE_BITS | (rule))

struct pmcs_unwind_header {
	__u32 magic;
	__u16 version;
	__u16 machine;
	__u32 first_page; /* a file offset, shifted by PMCS_UNWIND_PAGE_BITS */
	__u32 page_count;
	__u32 row_count;
	__u32 rule_count;
};

/* How to find the frame's address (DWARF's CFA), which is the caller's stack pointer. */
enum pmcs_frame_kind {
	PMCS_FRAME_UNDESCRIBED = 0, /* follow the frame pointer */
	PMCS_FRAME_UNSUPPORTED = 1, /* described in a way that rules cannot express */
	PMCS_FRAME_OUTERMOST = 2, /* there is no caller */
	PMCS_FRAME_DIRECT = 3, /* base + offset */
	PMCS_FRAME_INDIRECT = 4, /* the word at base + offset, plus addend */
	PMCS_FRAME_SIGNAL = 5, /* as INDIRECT, but the "caller" was interrupted, on any stack */
};

enum pmcs_saved_how {
	PMCS_SAVED_UNCHANGED = 0,
	PMCS_SAVED_LOST = 1,
	PMCS_SAVED_AT_FRAME = 2, /* in memory, at the frame's address + offset */
	PMCS_SAVED_AT_BASE = 3, /* in memory, at base + offset */
	PMCS_SAVED_IN_BASE = 4, /* in the register `base` */
};

/* Where one of the caller's registers is. */
struct pmcs_saved {
	__u8 how; /* enum pmcs_saved_how */
	__u8 base; /* a register */
	__s16 offset;
};

/* Only INDIRECT and SIGNAL rules have an addend. The others hold these there. */
#define PMCS_RULE_DERIVED 1 /* DIRECT: it is not from the file's frame information */
#define PMCS_RULE_OTHER_STACK 2 /* UNDESCRIBED: the frame pointer may lead to another stack */
#define PMCS_RULE_HIDES_CALLER 4 /* UNDESCRIBED: it is the caller's, so a step passes over that */
#define PMCS_RULE_RETURNED_TO 8 /* OUTERMOST: a return address points at its very start */

struct pmcs_unwind_rule {
	__u8 kind; /* enum pmcs_frame_kind */
	__u8 base; /* a register */
	__s16 addend;
	__s32 offset;
	struct pmcs_saved caller_pc;
	struct pmcs_saved caller_fp;
	struct pmcs_saved caller_base;
};

static inline bool pmcs_rule_is_derived(const struct pmcs_unwind_rule *rule)
{
	return rule->kind == PMCS_FRAME_DIRECT && rule->addend & PMCS_RULE_DERIVED;
}

/* The module's stack pointer takes in the half of a record that Go keeps below it. */
static inline __u64 pmcs_arm64_true_sp(__u64 sp, __u64 fp)
{
	return sp == fp && sp % 16 ? sp + 8 : sp;
}

/* Does the frame hold the caller's frame pointer with the return address just above it? */
static inline bool pmcs_rule_has_record(const struct pmcs_unwind_rule *rule)
{
	return rule->caller_fp.how == PMCS_SAVED_AT_FRAME &&
	       rule->caller_pc.how == PMCS_SAVED_AT_FRAME &&
	       rule->caller_pc.offset == rule->caller_fp.offset + 8;
}

static inline const __u32 *pmcs_unwind_pages(const struct pmcs_unwind_header *table)
{
	return (const __u32 *)(table + 1);
}

static inline const __u32 *pmcs_unwind_rows(const struct pmcs_unwind_header *table)
{
	return pmcs_unwind_pages(table) + table->page_count + 1;
}

static inline const struct pmcs_unwind_rule *
pmcs_unwind_rules(const struct pmcs_unwind_header *table)
{
	return (const struct pmcs_unwind_rule *)(pmcs_unwind_rows(table) + table->row_count);
}

static inline bool pmcs_saved_is_valid(struct pmcs_saved saved, __u32 registers)
{
	return saved.how <= PMCS_SAVED_IN_BASE && saved.base < registers;
}

static inline bool pmcs_unwind_rule_is_valid(const struct pmcs_unwind_rule *rule, __u32 registers)
{
	return rule->kind <= PMCS_FRAME_SIGNAL && rule->base < registers &&
	       pmcs_saved_is_valid(rule->caller_pc, registers) &&
	       pmcs_saved_is_valid(rule->caller_fp, registers) &&
	       pmcs_saved_is_valid(rule->caller_base, registers);
}

static inline bool pmcs_unwind_page_is_valid(const struct pmcs_unwind_header *table, __u32 page)
{
	__u32 first = pmcs_unwind_pages(table)[page], end = pmcs_unwind_pages(table)[page + 1];
	const __u32 *rows = pmcs_unwind_rows(table);
	__u32 row;

	if (first > end || end > table->row_count)
		return false;
	for (row = first; row < end; row++)
		if ((rows[row] & PMCS_UNWIND_RULE_MASK) >= table->rule_count ||
		    (row > first && rows[row] <= (rows[row - 1] | PMCS_UNWIND_RULE_MASK)))
			return false;
	return true;
}

/* For the machine that it names. */
static inline bool pmcs_unwind_table_is_sound(const struct pmcs_unwind_header *table, __u64 bytes)
{
	__u32 i, registers;

	if (bytes < sizeof(*table) || bytes > PMCS_UNWIND_MAX_BYTES ||
	    table->magic != PMCS_UNWIND_MAGIC || table->version != PMCS_UNWIND_VERSION ||
	    (table->machine != PMCS_X86_MACHINE && table->machine != PMCS_ARM64_MACHINE))
		return false;
	if (bytes != sizeof(*table) + sizeof(__u32) * (1ULL + table->page_count + table->row_count) +
		     sizeof(struct pmcs_unwind_rule) * (__u64)table->rule_count)
		return false;
	if (pmcs_unwind_pages(table)[0] ||
	    pmcs_unwind_pages(table)[table->page_count] != table->row_count)
		return false;
	for (i = 0; i < table->page_count; i++)
		if (!pmcs_unwind_page_is_valid(table, i))
			return false;
	registers = table->machine == PMCS_X86_MACHINE ? PMCS_X86_REGISTERS : PMCS_ARM64_REGISTERS;
	for (i = 0; i < table->rule_count; i++)
		if (!pmcs_unwind_rule_is_valid(&pmcs_unwind_rules(table)[i], registers))
			return false;
	return true;
}

/* Lookups and steps check no index: they rest on this. */
static inline bool pmcs_unwind_table_is_valid(const struct pmcs_unwind_header *table, __u64 bytes)
{
	return pmcs_unwind_table_is_sound(table, bytes) && table->machine == PMCS_UNWIND_MACHINE;
}

/* Returns NULL outside the table. A page has at most 4096 rows, so this takes 13 probes. */
/* NOLINTBEGIN(modernize-use-nullptr): this is C too. */
static inline const struct pmcs_unwind_rule *
pmcs_unwind_lookup(const struct pmcs_unwind_header *table, __u64 offset)
{
	__u64 page = (offset >> PMCS_UNWIND_PAGE_BITS) - table->first_page;
	__u32 wanted = PMCS_UNWIND_ROW(offset, PMCS_UNWIND_RULE_MASK);
	const __u32 *rows = pmcs_unwind_rows(table);
	__u32 low, high;

	if (page >= table->page_count)
		return NULL;
	page = pmcs_checked_index(page, table->page_count);
	low = pmcs_unwind_pages(table)[page];
	high = pmcs_unwind_pages(table)[page + 1];
	while (low < high) {
		__u32 middle = low + (high - low) / 2;

		if (rows[middle] <= wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &pmcs_unwind_rules(table)[rows[low - 1] & PMCS_UNWIND_RULE_MASK] : NULL;
}

/* NOLINTEND(modernize-use-nullptr) */

#endif /* PMCSAMPLE_UNWIND_TABLE_H */
