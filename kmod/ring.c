// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "ring.h"

static void wake_readers(struct irq_work *work)
{
	struct pmcs_ring *ring = container_of(work, struct pmcs_ring, wake_work);

	WRITE_ONCE(ring->wakeups, ring->wakeups + 1);
	wake_up_interruptible_poll(ring->readers, EPOLLIN | EPOLLRDNORM);
}

int pmcs_ring_init(struct pmcs_ring *ring, unsigned int cpu, u32 bytes, u32 wakeup_bytes,
		   wait_queue_head_t *readers)
{
	ring->page = vmalloc_user(PAGE_SIZE + bytes);
	if (!ring->page)
		return -ENOMEM;
	ring->page->cpu = cpu;
	ring->page->data_offset = PAGE_SIZE;
	ring->page->data_bytes = bytes;
	ring->data = (void *)ring->page + PAGE_SIZE;
	ring->bytes = bytes;
	ring->mask = bytes - 1;
	ring->wakeup_bytes = wakeup_bytes;
	ring->readers = readers;
	/* A client may have gone to sleep in poll before there were rings. */
	ring->reader_waits = true;
	ring->woken_at_tail = U64_MAX;
	ring->lock = (arch_spinlock_t)__ARCH_SPIN_LOCK_UNLOCKED;
	init_irq_work(&ring->wake_work, wake_readers);
	return 0;
}

void pmcs_ring_destroy(struct pmcs_ring *ring)
{
	irq_work_sync(&ring->wake_work);
	vfree(ring->page);
}

/* The poll that a wake-up ends asks for another, which is needless until the reader has read. */
void pmcs_ring_wake(struct pmcs_ring *ring, u64 tail)
{
	if (tail == ring->woken_at_tail)
		return;
	ring->woken_at_tail = tail;
	WRITE_ONCE(ring->reader_waits, false);
	irq_work_queue(&ring->wake_work);
}

bool pmcs_ring_wrap(struct pmcs_ring *ring, u32 size)
{
	u64 offset = ring->head & ring->mask;
	u32 padding = ring->bytes - offset;
	struct pmcs_claim claim = { .head = ring->head + padding };

	/* As in pmcs_ring_claim(). */
	claim.used = claim.head - smp_load_acquire(&ring->page->tail);
	if (claim.used > ring->bytes - size)
		return false;
	*(struct pmcs_record *)(ring->data + offset) = (struct pmcs_record){
		.size = padding,
		.type = PMCS_RECORD_PADDING,
		.sections = sizeof(struct pmcs_record),
	};
	pmcs_ring_publish(ring, &claim);
	return true;
}

int pmcs_ring_map(struct pmcs_ring *ring, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) || vma->vm_end - vma->vm_start != PAGE_SIZE + ring->bytes)
		return -EINVAL;
	/* A forked child must not keep the session, and the counters, alive. */
	vm_flags_set(vma, VM_DONTCOPY);
	return remap_vmalloc_range(vma, ring->page, 0);
}

bool pmcs_ring_poll(struct pmcs_ring *ring, bool any)
{
	u64 used;

	/* Asks for a wake-up before looking, or a record in between would go unnoticed. */
	smp_store_mb(ring->reader_waits, true);
	used = READ_ONCE(ring->head) - READ_ONCE(ring->page->tail);
	return used >= (any ? 1 : ring->wakeup_bytes);
}

/* Copies the header at tail, so that the client cannot change it after the checks. */
static bool fetch_header(struct pmcs_ring *ring, u64 tail, u64 head, struct pmcs_record *header)
{
	u64 offset = tail & ring->mask;
	const struct pmcs_record *shared = ring->data + offset;

	if (head - tail > ring->bytes || !IS_ALIGNED(tail, 8))
		return false;
	header->size = READ_ONCE(shared->size);
	header->type = READ_ONCE(shared->type);
	return header->size && IS_ALIGNED(header->size, 8) && header->size <= head - tail &&
	       header->size <= ring->bytes - offset;
}

static ssize_t copy_record(struct pmcs_ring *ring, u64 *tail, u64 head, char __user *buffer,
			   size_t room)
{
	struct pmcs_record header;

	if (!fetch_header(ring, *tail, head, &header))
		return -EIO;
	if (header.type == PMCS_RECORD_PADDING) {
		*tail += header.size;
		return 0;
	}
	if (header.size > room)
		return -EMSGSIZE;
	if (copy_to_user(buffer, ring->data + (*tail & ring->mask), header.size))
		return -EFAULT;
	*tail += header.size;
	return header.size;
}

ssize_t pmcs_ring_read(struct pmcs_ring *ring, char __user *buffer, size_t room)
{
	/* Pairs with pmcs_ring_publish(). */
	u64 head = smp_load_acquire(&ring->head);
	u64 tail = READ_ONCE(ring->page->tail);
	ssize_t total = 0;

	while (tail != head) {
		ssize_t got = copy_record(ring, &tail, head, buffer + total, room - total);

		if (got < 0)
			return total ?: got;
		total += got;
		/* Pairs with pmcs_ring_claim(). */
		smp_store_release(&ring->page->tail, tail);
		cond_resched();
	}
	return total;
}
