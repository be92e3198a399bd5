/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One CPU's ring of records. The client can write to every page of it, so the
 * kernel keeps its own head and size, and only ever masks or checks what it reads.
 */
#ifndef PMCS_RING_H
#define PMCS_RING_H

#include <linux/irq_work.h>
#include <linux/mm_types.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <pmcsample/abi.h>

struct pmcs_ring {
	/*
	 * Among producers, by trylock only: an NMI could not wait for its own CPU. They
	 * all have interrupts off, so the bare lock will do, and it is inlined.
	 */
	arch_spinlock_t lock;
	bool reader_waits; /* set by poll, cleared by the producer that wakes it */
	u64 head;
	u64 bytes;
	u64 mask; /* bytes - 1 */
	u64 wakeup_bytes;
	struct pmcs_ring_page *page;
	void *data;
	u64 wakeups;
	u64 woken_at_tail;
	struct irq_work wake_work;
	wait_queue_head_t *readers;
};

/* Space that a producer has claimed, but not yet published. */
struct pmcs_claim {
	void *record;
	u64 head;
	u64 used;
};

int pmcs_ring_init(struct pmcs_ring *ring, unsigned int cpu, u32 bytes, u32 wakeup_bytes,
		   wait_queue_head_t *readers);
/* No producer may be left. */
void pmcs_ring_destroy(struct pmcs_ring *ring);

int pmcs_ring_map(struct pmcs_ring *ring, struct vm_area_struct *vma);
/* Is there enough to read (with `any`: anything)? If not, a wake-up will follow. */
bool pmcs_ring_poll(struct pmcs_ring *ring, bool any);
/* The caller excludes other calls. Returns bytes copied, or an error if none were. */
ssize_t pmcs_ring_read(struct pmcs_ring *ring, char __user *buffer, size_t room);

/* Pads out the ring's end, if that makes room for a record at its start. */
bool pmcs_ring_wrap(struct pmcs_ring *ring, u32 size);
void pmcs_ring_wake(struct pmcs_ring *ring, u64 tail);

/* With ring->lock held. size is a multiple of 8, and at most half the ring. */
static inline bool pmcs_ring_claim(struct pmcs_ring *ring, u32 size, struct pmcs_claim *claim)
{
	u64 offset = ring->head & ring->mask;
	u64 tail;

	if (unlikely(offset + size > ring->bytes)) {
		if (!pmcs_ring_wrap(ring, size))
			return false;
		offset = 0;
	}
	/* Pairs with the reader's release: it is done with what we will overwrite. */
	tail = smp_load_acquire(&ring->page->tail);
	claim->record = ring->data + offset;
	claim->head = ring->head + size;
	claim->used = claim->head - tail;
	/* Whatever the tail says, the record lies within the ring. */
	return claim->used <= ring->bytes;
}

/* Is at most `most_used` in use, and would a claim succeed? Without the lock, it is a guess. */
static inline bool pmcs_ring_would_hold(const struct pmcs_ring *ring, u32 size, u64 most_used)
{
	u64 head = READ_ONCE(ring->head), used = head - READ_ONCE(ring->page->tail);
	u64 to_end = ring->bytes - (head & ring->mask);

	return used <= most_used && used + size + (size > to_end ? to_end : 0) <= ring->bytes;
}

/* With ring->lock held. Would the next record fit, and need neither padding nor a wake-up? */
static __always_inline bool pmcs_ring_is_quiet(const struct pmcs_ring *ring, u32 size)
{
	u64 head = ring->head;

	/* As in pmcs_ring_claim(). The ring is larger than wakeup_bytes. */
	return head + size - smp_load_acquire(&ring->page->tail) < ring->wakeup_bytes &&
	       (head & ring->mask) + size <= ring->bytes;
}

static __always_inline void *pmcs_ring_next_record(const struct pmcs_ring *ring)
{
	return ring->data + (ring->head & ring->mask);
}

/* Gives back what a claim holds beyond its first `size` bytes. */
static inline void pmcs_ring_shrink(const struct pmcs_ring *ring, struct pmcs_claim *claim, u32 size)
{
	claim->used -= claim->head - (ring->head + size);
	claim->head = ring->head + size;
}

static inline void pmcs_ring_set_head(struct pmcs_ring *ring, u64 head)
{
	/* The record is complete before read() sees the new head... */
	smp_store_release(&ring->head, head);
	/* ...and before a client of the mapping does. */
	smp_store_release(&ring->page->head, head);
}

static inline void pmcs_ring_publish(struct pmcs_ring *ring, const struct pmcs_claim *claim)
{
	pmcs_ring_set_head(ring, claim->head);
	/* Without a full barrier a race with poll can put this off by one record. */
	if (unlikely(claim->used >= ring->wakeup_bytes) && READ_ONCE(ring->reader_waits))
		pmcs_ring_wake(ring, claim->head - claim->used);
}

#endif /* PMCS_RING_H */
