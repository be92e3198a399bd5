/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rule of an ordinary compiled frame in a form that is quick to follow, and a cache
 * of such short rules by address. unwind_step.h takes the steps.
 */
#ifndef PMCSAMPLE_UNWIND_SHORT_H
#define PMCSAMPLE_UNWIND_SHORT_H

#include <pmcsample/unwind_table.h>

#define pmcs_likely(condition) __builtin_expect(!!(condition), 1)
#define pmcs_unlikely(condition) __builtin_expect(!!(condition), 0)

enum pmcs_short_kind {
	PMCS_SHORT_NONE = 0, /* there is no rule, or it has no short form */
	PMCS_SHORT_BY_SP = 1, /* the frame has `offset` bytes, which hold all that is saved */
	PMCS_SHORT_BY_FP = 2, /* its address is the frame pointer + offset; that is saved too */
	PMCS_SHORT_OUTERMOST = 3,
};

/* Each register is saved below the frame's address, at that plus its offset. */
struct pmcs_short_rule {
	__s32 offset;
	__u32 saves; /* the bits of FP and BASE, unless they are unchanged */
	__s16 pc_offset;
	__s16 fp_offset; /* 0 if it is unchanged, as is the next */
	__s16 base_offset;
	__u8 kind; /* enum pmcs_short_kind */
};

static inline bool pmcs_saved_is_in_frame(struct pmcs_saved saved)
{
	return saved.how == PMCS_SAVED_AT_FRAME && saved.offset < 0;
}

static inline bool pmcs_saved_is_simple(struct pmcs_saved saved)
{
	return saved.how == PMCS_SAVED_UNCHANGED || pmcs_saved_is_in_frame(saved);
}

static inline __s16 pmcs_saved_offset(struct pmcs_saved saved)
{
	return saved.how == PMCS_SAVED_UNCHANGED ? 0 : saved.offset;
}

/* Does a frame of this size hold all that the rule saves? */
static __always_inline bool pmcs_short_rule_fits(const struct pmcs_short_rule *rule, __s64 bytes)
{
	return bytes >= -rule->pc_offset && bytes >= -rule->fp_offset && bytes >= -rule->base_offset;
}

/* The rule may be NULL. Beside the kind, only BY_SP and BY_FP have fields that mean anything. */
static inline void pmcs_shorten(const struct pmcs_unwind_rule *rule, struct pmcs_short_rule *to)
{
	to->kind = rule && rule->kind == PMCS_FRAME_OUTERMOST ? PMCS_SHORT_OUTERMOST : PMCS_SHORT_NONE;
	if (!rule || rule->kind != PMCS_FRAME_DIRECT || !pmcs_saved_is_in_frame(rule->caller_pc) ||
	    !pmcs_saved_is_simple(rule->caller_fp) || !pmcs_saved_is_simple(rule->caller_base))
		return;
	to->offset = rule->offset;
	to->pc_offset = rule->caller_pc.offset;
	to->fp_offset = pmcs_saved_offset(rule->caller_fp);
	to->base_offset = pmcs_saved_offset(rule->caller_base);
	to->saves = (to->fp_offset ? PMCS_REGISTER_BIT(PMCS_REGISTER_FP) : 0) |
		    (to->base_offset ? PMCS_REGISTER_BIT(PMCS_REGISTER_BASE) : 0);
	if (rule->base == PMCS_REGISTER_SP && pmcs_short_rule_fits(to, to->offset))
		to->kind = PMCS_SHORT_BY_SP;
	else if (rule->base == PMCS_REGISTER_FP && to->fp_offset)
		to->kind = PMCS_SHORT_BY_FP;
}

#define PMCS_RULE_CACHE_BITS 11

/*
 * An entry is valid for one address under one `serial`. That number must stand for one
 * unchanging map from addresses to rules, and never be used for another, so nothing has
 * to be invalidated. It is never 0, so a zeroed cache is empty. An entry holds no pointer
 * or index, so not even a mispredicted hit can lead to memory that has been freed.
 */
struct pmcs_cached_rule {
	__u64 address;
	__u64 serial;
	struct pmcs_short_rule rule;
};

struct pmcs_rule_cache {
	struct pmcs_cached_rule entries[1U << PMCS_RULE_CACHE_BITS];
};

/* The one place for an address. The serial keeps forked processes from sharing theirs. */
static inline struct pmcs_cached_rule *pmcs_rule_cache_entry(struct pmcs_rule_cache *cache,
							     __u64 serial, __u64 address)
{
	/* Fibonacci hashing: the factor is 2^32 over the golden ratio. */
	__u32 hash = (__u32)(address + serial) * 0x9e3779b9U;

	return &cache->entries[hash >> (32 - PMCS_RULE_CACHE_BITS)];
}

static inline bool pmcs_cached_rule_is_for(const struct pmcs_cached_rule *entry, __u64 serial,
					   __u64 address)
{
	return pmcs_likely(entry->address == address) && pmcs_likely(entry->serial == serial);
}

static inline void pmcs_cached_rule_fill(struct pmcs_cached_rule *entry, __u64 serial,
					 __u64 address, const struct pmcs_unwind_rule *rule)
{
	entry->address = address;
	entry->serial = serial;
	pmcs_shorten(rule, &entry->rule);
}

#endif /* PMCSAMPLE_UNWIND_SHORT_H */
