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
	/* Among producers, by trylock only: an NMI could not wait for its own CPU. */
	raw_spinlock_t lock;
	bool reader_waits; /* set by poll, cleared by the producer that wakes it */
	u64 head;
	u64 bytes;
	u64 wakeup_bytes;
	struct pmcs_ring_page *page;
	void *data;
	u64 wakeups;
	struct irq_work wake_work;
	wait_queue_head_t *readers;
};

/* Space that a producer has claimed, but not yet published. */
struct pmcs_claim {
	void *record;
	u64 head;
	u64 tail;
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

/* With ring->lock held. size is a multiple of 8, and at most half the ring. */
static inline bool pmcs_ring_claim(struct pmcs_ring *ring, u32 size, struct pmcs_claim *claim)
{
	u64 offset = ring->head & (ring->bytes - 1);
	u64 padding = offset + size > ring->bytes ? ring->bytes - offset : 0;

	/* Pairs with the reader's release: it is done with what we will overwrite. */
	claim->tail = smp_load_acquire(&ring->page->tail);
	/* A tail beyond the head makes the difference huge, and the ring full. */
	if (unlikely(ring->head - claim->tail > ring->bytes - size - padding))
		return false;
	claim->head = ring->head + padding + size;
	claim->record = ring->data + offset;
	if (unlikely(padding)) {
		*(struct pmcs_record *)claim->record = (struct pmcs_record){
			.size = padding, .type = PMCS_RECORD_PADDING, .sections = sizeof(u64)
		};
		claim->record = ring->data;
	}
	return true;
}

static inline void pmcs_ring_publish(struct pmcs_ring *ring, const struct pmcs_claim *claim)
{
	/* The record is complete before read() sees the new head... */
	smp_store_release(&ring->head, claim->head);
	/* ...and before a client of the mapping does. */
	smp_store_release(&ring->page->head, claim->head);

	/* Without a full barrier a race with poll can put this off by one record. */
	if (unlikely(claim->head - claim->tail >= ring->wakeup_bytes) &&
	    READ_ONCE(ring->reader_waits)) {
		WRITE_ONCE(ring->reader_waits, false);
		irq_work_queue(&ring->wake_work);
	}
}

#endif /* PMCS_RING_H */
