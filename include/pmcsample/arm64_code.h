/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an arm64 instruction does to the flow of control and to its function's frame.
 * The module and the daemon both read code that has no frame information.
 */
#ifndef PMCSAMPLE_ARM64_CODE_H
#define PMCSAMPLE_ARM64_CODE_H

#include <pmcsample/unwind_table.h>

enum pmcs_flow {
	PMCS_FLOW_ON = 0,
	PMCS_FLOW_JUMP = 1, /* by `distance` */
	PMCS_FLOW_FORK = 2, /* on, or by `distance` */
	PMCS_FLOW_CALL = 3, /* and then on; `distance` is 0 if the call is indirect */
	PMCS_FLOW_RETURN = 4,
	PMCS_FLOW_ELSEWHERE = 5, /* an indirect jump, or a trap */
};

enum pmcs_move {
	PMCS_MOVE_NONE = 0,
	PMCS_MOVE_STORE = 1,
	PMCS_MOVE_LOAD = 2,
};

/* A register's move to or from the stack. */
struct pmcs_arm64_slot {
	enum pmcs_move move;
	__s32 offset; /* from the stack pointer as it was before the instruction */
};

struct pmcs_arm64_effect {
	enum pmcs_flow flow;
	__s32 distance;
	__s32 sp_change;
	bool sp_lost; /* it is set from another register */
	bool makes_record; /* the frame pointer is set from the stack pointer */
	struct pmcs_arm64_slot fp;
	struct pmcs_arm64_slot link;
};

static inline __u32 pmcs_arm64_bits(__u32 word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static inline __s32 pmcs_arm64_signed(__u32 word, unsigned int low, unsigned int count)
{
	return (__s32)(word << (32 - low - count)) >> (32 - count);
}

/* bl; blr, with or without a signature */
static inline int pmcs_arm64_is_call(__u32 word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000;
}

static inline void pmcs_arm64_decode_flow(__u32 word, struct pmcs_arm64_effect *effect)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		effect->flow = word >> 31 ? PMCS_FLOW_CALL : PMCS_FLOW_JUMP;
		effect->distance = 4 * pmcs_arm64_signed(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		effect->flow = PMCS_FLOW_FORK; /* b.cond, cbz, cbnz */
		effect->distance = 4 * pmcs_arm64_signed(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		effect->flow = PMCS_FLOW_FORK;
		effect->distance = 4 * pmcs_arm64_signed(word, 5, 14);
	} else if (pmcs_arm64_is_call(word)) {
		effect->flow = PMCS_FLOW_CALL;
	} else if ((word & 0xffff0000) == 0xd65f0000) { /* ret, retaa, retab */
		effect->flow = PMCS_FLOW_RETURN;
	} else if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe0001f) == 0xd4200000 ||
		   word >> 16 == 0) { /* br, eret; brk; udf */
		effect->flow = PMCS_FLOW_ELSEWHERE;
	}
}

static inline void pmcs_arm64_note_move(struct pmcs_arm64_effect *effect, __u32 word, __u32 number,
					__s32 offset)
{
	struct pmcs_arm64_slot slot = {
		pmcs_arm64_bits(word, 22, 1) ? PMCS_MOVE_LOAD : PMCS_MOVE_STORE, offset
	};

	if (number == PMCS_ARM64_FP)
		effect->fp = slot;
	else if (number == PMCS_ARM64_LINK)
		effect->link = slot;
}

/* ldp and stp. Bits 24:23 say whether the base moves after (1), before (3) or not at all. */
static inline void pmcs_arm64_decode_pair(__u32 word, struct pmcs_arm64_effect *effect)
{
	__u32 size = word >> 30, indexing = pmcs_arm64_bits(word, 23, 2);
	bool is_vector = pmcs_arm64_bits(word, 26, 1) != 0;
	__s32 offset = pmcs_arm64_signed(word, 15, 7) * (4 << (is_vector ? size : size / 2));

	if (indexing & 1)
		effect->sp_change = offset;
	if (is_vector || size != 2)
		return;
	if (indexing == 1)
		offset = 0;
	pmcs_arm64_note_move(effect, word, pmcs_arm64_bits(word, 0, 5), offset);
	pmcs_arm64_note_move(effect, word, pmcs_arm64_bits(word, 10, 5), offset + 8);
}

/* ldr and str with an immediate. In the short form, bits 11:10 are as a pair's 24:23. */
static inline void pmcs_arm64_decode_single(__u32 word, struct pmcs_arm64_effect *effect)
{
	__s32 offset = 8 * (__s32)pmcs_arm64_bits(word, 10, 12);
	__u32 indexing = pmcs_arm64_bits(word, 10, 2);

	if (!pmcs_arm64_bits(word, 24, 1)) {
		if (pmcs_arm64_bits(word, 21, 1))
			return;
		offset = pmcs_arm64_signed(word, 12, 9);
		if (indexing & 1)
			effect->sp_change = offset;
		if (indexing == 1)
			offset = 0;
	}
	if ((word & 0xc4800000) == 0xc0000000) /* a whole general register */
		pmcs_arm64_note_move(effect, word, pmcs_arm64_bits(word, 0, 5), offset);
}

static inline struct pmcs_arm64_effect pmcs_arm64_decode(__u32 word)
{
	bool from_sp = pmcs_arm64_bits(word, 5, 5) == PMCS_ARM64_SP;
	bool to_sp = pmcs_arm64_bits(word, 0, 5) == PMCS_ARM64_SP;
	struct pmcs_arm64_effect effect = { .flow = PMCS_FLOW_ON };

	if ((word & 0xbf800000) == 0x91000000) { /* add or sub an immediate; mov */
		__s32 amount = (__s32)(pmcs_arm64_bits(word, 10, 12) << 12 * pmcs_arm64_bits(word, 22, 1));

		if (to_sp && from_sp)
			effect.sp_change = pmcs_arm64_bits(word, 30, 1) ? -amount : amount;
		effect.sp_lost = to_sp && !from_sp;
		effect.makes_record = from_sp && pmcs_arm64_bits(word, 0, 5) == PMCS_ARM64_FP;
	} else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
		   (word & 0xffa0f800) == 0x04205000) { /* add or sub a register; and; addvl */
		effect.sp_lost = to_sp;
	} else if (from_sp && (word & 0x3a000000) == 0x28000000) {
		pmcs_arm64_decode_pair(word, &effect);
	} else if (from_sp && (word & 0x3a000000) == 0x38000000) {
		pmcs_arm64_decode_single(word, &effect);
	} else {
		pmcs_arm64_decode_flow(word, &effect);
	}
	return effect;
}

#endif /* PMCSAMPLE_ARM64_CODE_H */
