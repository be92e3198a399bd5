/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What lies at an address in HotSpot's code cache on x86-64, and which method a Method is.
 * runtime_step.h says what the including file defines.
 */
#ifndef PMCSAMPLE_HOTSPOT_CODE_H
#define PMCSAMPLE_HOTSPOT_CODE_H

#include <pmcsample/runtime_step.h>

#define PMCS_HOTSPOT_FREE_SEGMENT 0xff
#define PMCS_HOTSPOT_MOST_HOPS 24
#define PMCS_HOTSPOT_LARGEST_FRAME (1U << 20)

enum pmcs_hotspot_code {
	PMCS_HOTSPOT_NOTHING = 0,
	PMCS_HOTSPOT_INTERPRETER,
	PMCS_HOTSPOT_COMPILED, /* a Java method, or the wrapper of a native one */
	PMCS_HOTSPOT_SIZED_STUB, /* it tells the size of its frame, as a method does */
	PMCS_HOTSPOT_CHAINED_STUB, /* it makes a frame record */
	PMCS_HOTSPOT_BARE_STUB, /* it makes no frame, and may push a few words */
	PMCS_HOTSPOT_LEAF_STUB, /* native code calls it, and it pushes nothing */
};

/* How much of its frame the code has, if it is interrupted at the address. */
enum pmcs_hotspot_state {
	PMCS_HOTSPOT_BUILT = 0,
	PMCS_HOTSPOT_RESERVED, /* it has the room, and rbp is not yet saved there */
	PMCS_HOTSPOT_PUSHED, /* the return address and rbp */
	PMCS_HOTSPOT_EMPTY, /* the return address alone */
};

struct pmcs_hotspot_site {
	__u32 tag;
	__u32 frame_bytes;
	__u32 original_pc; /* if a return here is to a deoptimised frame: 1 + its offset there */
	__u8 code; /* enum pmcs_hotspot_code */
	__u8 state; /* enum pmcs_hotspot_state */
	__u8 reserved[2];
};

struct pmcs_hotspot_blob {
	__u64 address;
	__u64 end;
	__u64 code;
	__u8 kind; /* enum pmcs_hotspot_code */
	struct pmcs_object header;
};

/* PMCS_HOTSPOT_HEAPS outside the code cache. */
static inline unsigned int pmcs_hotspot_heap_of(const struct pmcs_hotspot_layout *layout,
						__u64 address)
{
	unsigned int i;

	for (i = 0; i < PMCS_HOTSPOT_HEAPS; i++)
		if (address >= layout->heaps[i].start && address < layout->heaps[i].end)
			break;
	return i;
}

static inline bool pmcs_hotspot_owns(const struct pmcs_hotspot_layout *layout, __u64 address)
{
	return pmcs_hotspot_heap_of(layout, address) < PMCS_HOTSPOT_HEAPS;
}

/* Each byte of a heap's map tells how many segments to go back towards their block's first. */
static inline __u64 pmcs_hotspot_find_block(struct pmcs_reader *reader,
					    const struct pmcs_hotspot_layout *layout, __u64 address)
{
	const unsigned int index = pmcs_hotspot_heap_of(layout, address);
	const struct pmcs_hotspot_heap *heap = layout->heaps + index;
	unsigned int shift = layout->segment_shift % 32, hops;
	__u64 segment;
	__u8 back;

	if (index == PMCS_HOTSPOT_HEAPS)
		return 0;
	segment = (address - heap->start) >> shift;
	for (hops = 0; hops < PMCS_HOTSPOT_MOST_HOPS; hops++, segment -= back) {
		if (!pmcs_read(reader, heap->segment_map + segment, &back, 1) ||
		    back == PMCS_HOTSPOT_FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->start + (segment << shift);
	}
	return 0;
}

/* The header begins with the block's own. */
static inline __u64 pmcs_hotspot_field(const struct pmcs_hotspot_layout *layout,
				       const struct pmcs_hotspot_blob *blob, __u16 offset)
{
	return pmcs_field(&blob->header, layout->block_bytes + offset);
}

static inline __u64 pmcs_hotspot_place(const struct pmcs_hotspot_layout *layout,
				       const struct pmcs_hotspot_blob *blob, __u16 offset)
{
	__u64 field = pmcs_hotspot_field(layout, blob, offset);

	return layout->is_compact ? blob->address + (__s32)field : field;
}

static inline __u8 pmcs_hotspot_kind_of(struct pmcs_reader *reader,
					const struct pmcs_hotspot_layout *layout,
					const struct pmcs_hotspot_blob *blob)
{
	char name[8];

	if ((__u16)pmcs_hotspot_field(layout, blob, layout->blob_header_size) == layout->nmethod_bytes)
		return PMCS_HOTSPOT_COMPILED;
	if ((__s32)pmcs_hotspot_field(layout, blob, layout->blob_frame_size) > 0)
		return PMCS_HOTSPOT_SIZED_STUB;
	if (!pmcs_read(reader, pmcs_hotspot_field(layout, blob, layout->blob_name), name, sizeof(name)))
		return PMCS_HOTSPOT_NOTHING;
	if (!__builtin_memcmp(name, "Interpre", sizeof(name)))
		return PMCS_HOTSPOT_INTERPRETER;
	if (!__builtin_memcmp(name, "flush_ic", sizeof(name)))
		return PMCS_HOTSPOT_LEAF_STUB;
	return __builtin_memcmp(name, "StubRout", sizeof(name)) ? PMCS_HOTSPOT_BARE_STUB :
								  PMCS_HOTSPOT_CHAINED_STUB;
}

/* `blob` is the last one found, or has an `end` of 0. */
static inline bool pmcs_hotspot_find_blob(struct pmcs_reader *reader,
					  const struct pmcs_hotspot_layout *layout, __u64 address,
					  struct pmcs_hotspot_blob *blob)
{
	__u64 block;

	if (address < blob->end && address >= blob->code)
		return true;
	blob->end = 0;
	block = pmcs_hotspot_find_block(reader, layout, address);
	if (!block ||
	    !pmcs_read_object(reader, block, layout->block_bytes + layout->nmethod_bytes, &blob->header) ||
	    !(__u8)pmcs_field(&blob->header, layout->block_used))
		return false;
	blob->address = block + layout->block_bytes;
	blob->code = pmcs_hotspot_place(layout, blob, layout->blob_code);
	blob->kind = pmcs_hotspot_kind_of(reader, layout, blob);
	if (blob->kind != PMCS_HOTSPOT_NOTHING)
		blob->end = blob->address + (__u32)pmcs_hotspot_field(layout, blob, layout->blob_size);
	return address < blob->end && address >= blob->code;
}

/* The instructions around a pc. */
struct pmcs_hotspot_near {
	__u8 before[8];
	__u8 at[24];
};

static inline bool pmcs_begins(const __u8 *code, const char *bytes, unsigned int count)
{
	return !__builtin_memcmp(code, bytes, count);
}

/* Whether it is among the instructions that poll for a safepoint and return, after the frame. */
static inline bool pmcs_hotspot_is_returning(const __u8 *at)
{
	/* cmp rsp, [r15 + poll] */
	if (pmcs_begins(at, "\x49\x3b\x67", 3) || pmcs_begins(at, "\x49\x3b\xa7", 3))
		return true;
	/* mov r10, [r15 + poll]; then test [r10], eax */
	if (pmcs_begins(at, "\x4d\x8b\x57", 3))
		at += 4;
	else if (pmcs_begins(at, "\x4d\x8b\x97", 3))
		at += 7;
	if (pmcs_begins(at, "\x41\x85\x02", 3))
		at += 3;
	/* A wrapper's cmp [r15 + exception], 0; then a jump that is not taken */
	else if (pmcs_begins(at, "\x49\x83\x7f\x08\x00", 5))
		at += 5;
	else if (pmcs_begins(at, "\x49\x81\x7f\x08\x00\x00\x00\x00", 8))
		at += 8;
	if (pmcs_begins(at, "\x0f\x87", 2) || pmcs_begins(at, "\x0f\x85", 2))
		at += 6;
	return at[0] == 0xc3;
}

static inline __u8 pmcs_hotspot_state_in_prologue(const struct pmcs_hotspot_near *near)
{
	bool reserves = pmcs_begins(near->at, "\x48\x83\xec", 3) || pmcs_begins(near->at, "\x48\x81\xec", 3);
	bool chains = pmcs_begins(near->at, "\x48\x8b\xec", 3) || pmcs_begins(near->at, "\x48\x89\xe5", 3);

	/* sub rsp, N or mov rbp, rsp; after push rbp, or after both of those two */
	if ((reserves || chains) &&
	    (near->before[7] == 0x55 || pmcs_begins(near->before + 4, "\x55\x48", 2)))
		return PMCS_HOTSPOT_PUSHED;
	/* mov [rsp + N], rbp */
	if (pmcs_begins(near->at, "\x48\x89\x6c\x24", 4) || pmcs_begins(near->at, "\x48\x89\xac\x24", 4))
		return PMCS_HOTSPOT_RESERVED;
	/* The barrier at a method's entry: cmp [r15 + guard], N; and a jump */
	if (pmcs_begins(near->at, "\x41\x81\x7f", 3) || pmcs_begins(near->at, "\x41\x83\x7f", 3) ||
	    pmcs_begins(near->before, "\x41\x81\x7f", 3))
		return PMCS_HOTSPOT_BUILT;
	return PMCS_HOTSPOT_EMPTY;
}

static inline __u8 pmcs_hotspot_state_at(struct pmcs_reader *reader,
					 const struct pmcs_hotspot_layout *layout,
					 const struct pmcs_hotspot_blob *blob, __u64 pc)
{
	__s16 complete = (__s16)pmcs_hotspot_field(layout, blob, layout->blob_frame_complete);
	struct pmcs_hotspot_near near;

	if (blob->kind == PMCS_HOTSPOT_INTERPRETER ||
	    !pmcs_read(reader, pc - sizeof(near.before), &near, sizeof(near)))
		return PMCS_HOTSPOT_BUILT;
	if (blob->kind == PMCS_HOTSPOT_BARE_STUB || near.at[0] == 0x55 ||
	    pmcs_hotspot_is_returning(near.at))
		return PMCS_HOTSPOT_EMPTY;
	if (near.at[0] == 0x5d)
		return PMCS_HOTSPOT_PUSHED;
	/* add rsp, N; pop rbp; and a jump that passes an exception on */
	if (near.at[0] == 0xe9 && near.before[7] == 0x5d && pmcs_begins(near.before + 3, "\x48\x83\xc4", 3))
		return PMCS_HOTSPOT_EMPTY;
	if (blob->kind == PMCS_HOTSPOT_CHAINED_STUB)
		return near.before[7] == 0x55 && near.at[0] == 0x48 ? PMCS_HOTSPOT_PUSHED :
								      PMCS_HOTSPOT_BUILT;
	if ((__s64)(pc - blob->code) >= complete)
		return PMCS_HOTSPOT_BUILT;
	return pmcs_hotspot_state_in_prologue(&near);
}

/*
 * The address is an interrupted pc, or a return address less 1. The site's state is filled
 * in only `with_state`. Its code is PMCS_HOTSPOT_NOTHING if no blob is there.
 */
static inline struct pmcs_hotspot_site pmcs_hotspot_describe(struct pmcs_reader *reader,
							     const struct pmcs_hotspot_layout *layout,
							     __u64 address, bool with_state,
							     struct pmcs_hotspot_blob *blob)
{
	struct pmcs_hotspot_site site = {};
	__u64 identity;

	if (!pmcs_hotspot_find_blob(reader, layout, address, blob))
		return site;
	site.code = blob->kind;
	site.frame_bytes = (__u32)pmcs_hotspot_field(layout, blob, layout->blob_frame_size) * 8 %
			   PMCS_HOTSPOT_LARGEST_FRAME;
	identity = pmcs_hotspot_field(layout, blob, layout->blob_name);
	if (blob->kind == PMCS_HOTSPOT_COMPILED) {
		identity = (__u32)pmcs_hotspot_field(layout, blob, layout->nmethod_compile_id);
		if (address + 1 == pmcs_hotspot_place(layout, blob, layout->nmethod_deopt_handler) ||
		    address + 1 == pmcs_hotspot_place(layout, blob, layout->nmethod_deopt_mh_handler))
			site.original_pc =
				1 + (__u32)pmcs_hotspot_field(layout, blob, layout->nmethod_original_pc);
	}
	site.tag = pmcs_tag_of(blob->address, identity + 1);
	if (with_state)
		site.state = pmcs_hotspot_state_at(reader, layout, blob, address);
	return site;
}

/* Where a Method keeps what names it. The last three are Symbols. */
struct pmcs_hotspot_method {
	__u64 constant;
	__u64 pool;
	__u64 holder;
	__u64 class_name;
	__u64 name;
	__u64 signature;
};

static inline bool pmcs_hotspot_find_symbol(struct pmcs_reader *reader,
					    const struct pmcs_hotspot_layout *layout, __u64 pool,
					    __u64 index_at, __u64 *symbol)
{
	__u16 index;

	return pmcs_read(reader, index_at, &index, sizeof(index)) && index &&
	       pmcs_read_word(reader, pool + layout->pool_entries + 8ULL * index, symbol);
}

static inline __u64 pmcs_hotspot_hash(struct pmcs_reader *reader,
				      const struct pmcs_hotspot_layout *layout, __u64 symbol)
{
	__u16 length;

	if (!pmcs_read(reader, symbol + layout->symbol_length, &length, sizeof(length)))
		return 0;
	return pmcs_hash_text(reader, symbol + layout->symbol_body, length);
}

/* Returns the method's tag, or 0 if it is none. */
static inline __u32 pmcs_hotspot_read_method(struct pmcs_reader *reader,
					     const struct pmcs_hotspot_layout *layout, __u64 address,
					     struct pmcs_hotspot_method *method)
{
	__u64 of_class;

	if (!pmcs_read_word(reader, address + layout->method_const, &method->constant) ||
	    !pmcs_read_word(reader, method->constant + layout->const_pool, &method->pool) ||
	    !pmcs_read_word(reader, method->pool + layout->pool_holder, &method->holder) ||
	    !pmcs_read_word(reader, method->holder + layout->class_name, &method->class_name) ||
	    !pmcs_hotspot_find_symbol(reader, layout, method->pool,
				      method->constant + layout->const_name_index, &method->name) ||
	    !pmcs_hotspot_find_symbol(reader, layout, method->pool,
				      method->constant + layout->const_signature_index,
				      &method->signature))
		return 0;
	of_class = pmcs_hotspot_hash(reader, layout, method->class_name);
	return pmcs_tag_of(of_class ? pmcs_mix(of_class, method->constant ^ method->signature << 16) : 0,
			   pmcs_hotspot_hash(reader, layout, method->name));
}

#endif /* PMCSAMPLE_HOTSPOT_CODE_H */
