/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the steps through runtimes' frames share. The module, the BPF program and the
 * daemon all compile them. Layouts and memory may hold anything.
 *
 * The including file first defines struct pmcs_reader, and this, which returns false
 * if it cannot read all of the bytes:
 *
 *	bool pmcs_read(struct pmcs_reader *reader, __u64 address, void *to, __u32 bytes);
 */
#ifndef PMCSAMPLE_RUNTIME_STEP_H
#define PMCSAMPLE_RUNTIME_STEP_H

#include <pmcsample/runtimes.h>

/* The BPF verifier must see each bound where its value is used. */
static __always_inline __u64 pmcs_keep_bound(__u64 value)
{
#ifdef __bpf__
	asm volatile("" : "+r"(value));
#endif
	return value;
}

#define PMCS_OBJECT_WORDS 64
#define PMCS_TEXT_TAIL_WORDS 4

/* The start of a runtime's object. Each index is masked, so no offset leads outside. */
struct pmcs_object {
	__u64 words[PMCS_OBJECT_WORDS];
};

static __always_inline bool pmcs_read_object(struct pmcs_reader *reader, __u64 address,
					     __u64 bytes, struct pmcs_object *object)
{
	bytes %= sizeof(*object);
	bytes = pmcs_keep_bound(bytes);
	return pmcs_read(reader, address, object, bytes);
}

/* The word that holds the offset, shifted so that its low bits are the field there. */
static __always_inline __u64 pmcs_field(const struct pmcs_object *object, __u64 offset)
{
	return object->words[offset / 8 % PMCS_OBJECT_WORDS] >> offset % 8 * 8;
}

static __always_inline bool pmcs_read_word(struct pmcs_reader *reader, __u64 address, __u64 *word)
{
	return pmcs_read(reader, address, word, sizeof(*word));
}

static __always_inline __u64 pmcs_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* A hash of a text's length and last 32 bytes, where paths and names differ; 0 if unreadable. */
static __always_inline __u64 pmcs_hash_text(struct pmcs_reader *reader, __u64 start, __u64 length)
{
	__u64 tail[PMCS_TEXT_TAIL_WORDS] = {};
	__u64 bytes = length, hash = length;
	unsigned int i;

	bytes = pmcs_keep_bound(bytes);
	if (bytes > sizeof(tail))
		bytes = sizeof(tail);
	if (!pmcs_read(reader, start + length - bytes, tail, bytes))
		return 0;
	for (i = 0; i < PMCS_TEXT_TAIL_WORDS; i++)
		hash = pmcs_mix(hash, tail[i]);
	return hash | 1;
}

/* Of two such hashes. It is 0 only if one of them is. */
static __always_inline __u32 pmcs_tag_of(__u64 first, __u64 second)
{
	return first && second ? (__u32)(pmcs_mix(pmcs_mix(0, first), second) >> 32) | 1 : 0;
}

#endif /* PMCSAMPLE_RUNTIME_STEP_H */
