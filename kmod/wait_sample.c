// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The hook runs in the thread that leaves, and cannot read the other's memory. So it
 * drafts the sample and raises an interrupt, which comes as soon as the thread that waited
 * enables them. That adds the frames.
 *
 * The draft is not in the ring. An NMI that finds the ring's lock taken loses its sample,
 * so the lock is held for the copy and not for the walk.
 */
#include <linux/hardirq.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <asm/syscall.h>

#include "frames.h"
#include "sample.h"
#include "thread.h"
#include "wait_sample.h"
#include "walk.h"

/* For a session without stacks. */
#define KERNEL_DEPTH 32
#define SYSCALL_ARGUMENTS 6

static u32 room_without_slice(const struct pmcs_stacks *stacks)
{
	return sizeof(struct pmcs_wait_record) +
	       (stacks ? stacks->frames_room :
			 sizeof(struct pmcs_kernel_frames) + KERNEL_DEPTH * sizeof(u64));
}

static void stamp(struct pmcs_sample *sample)
{
	sample->tsc = get_cycles();
	sample->time = ktime_get_mono_fast_ns();
}

static bool copy_to_ring(struct pmcs_ring *ring, struct pmcs_sample *sample)
{
	u64 head = READ_ONCE(ring->head);
	u32 size = sample->header.size;
	struct pmcs_claim claim;
	bool fits;

	stamp(sample);
	if (!arch_spin_trylock(&ring->lock))
		return false;
	/* A ring is in time order, and an NMI has just put a sample before this one. */
	if (unlikely(ring->head != head))
		stamp(sample);
	fits = pmcs_ring_claim(ring, size, &claim);
	if (fits) {
		memcpy(claim.record, (void *)sample, size);
		pmcs_ring_publish(ring, &claim);
	}
	arch_spin_unlock(&ring->lock);
	return fits;
}

static void store_draft(struct pmcs_wait_writer *writer)
{
	writer->is_pending = false;
	if (copy_to_ring(&writer->cpu->ring, &writer->draft->sample))
		pmcs_add(&writer->stored, 1);
	else
		pmcs_add(&writer->lost, 1);
}

/* As for other samples, slices leave the ring's last quarter alone. */
static void add_frames(struct pmcs_wait_writer *writer, struct pt_regs *regs)
{
	struct pmcs_sections sections = { .end = writer->draft + 1, .rules = writer->rules };
	struct pmcs_sample *sample = &writer->draft->sample;
	struct pmcs_stacks *stacks = writer->cpu->stacks;
	const struct pmcs_ring *ring = &writer->cpu->ring;
	u32 room = room_without_slice(stacks);

	if (!pmcs_ring_would_hold(ring, room, ring->bytes))
		return;
	if (stacks) {
		sections.may_slice = stacks->slice_room &&
			pmcs_ring_would_hold(ring, room + stacks->slice_room, ring->bytes / 4 * 3);
		sections.limit = (void *)writer->draft + writer->draft_bytes;
		pmcs_walk_write(stacks, regs, &sections);
	} else {
		pmcs_walk_write_kernel(KERNEL_DEPTH, regs, &sections);
	}
	sample->pc = instruction_pointer(regs);
	sample->header.size = sections.end - (void *)writer->draft;
}

/* The interrupt can be late, and a CPU that goes offline runs the work without one. */
static struct pt_regs *registers_of_wait(const struct pmcs_wait_writer *writer)
{
	struct pt_regs *regs;

	if (!in_hardirq() || writer->has_moved_on || current->pid != writer->draft->sample.tid ||
	    current->flags & PF_VCPU)
		return NULL;
	regs = pmcs_arch_interrupted_registers();
	return regs && !user_mode(regs) ? regs : NULL;
}

static void finish_draft(struct irq_work *work)
{
	struct pmcs_wait_writer *writer = container_of(work, struct pmcs_wait_writer, work);
	cycles_t began = get_cycles();
	struct pt_regs *regs;

	if (!writer->is_pending)
		return;
	regs = registers_of_wait(writer);
	if (regs)
		add_frames(writer, regs);
	store_draft(writer);
	pmcs_add(&writer->handler_cycles,
		 min_t(u64, get_cycles() - began, writer->cpu->longest_handler));
}

bool pmcs_wait_writer_begin(struct pmcs_wait_writer *writer, struct task_struct *next,
			    const struct pmcs_wait *wait, u64 weight)
{
	struct pmcs_wait_record *draft = writer->draft;
	unsigned long arguments[SYSCALL_ARGUMENTS] = {};

	if (!writer->cpu || !pmcs_filter_accepts(&writer->cpu->plan->filter, next))
		return false;
	if (unlikely(writer->is_pending))
		store_draft(writer);
	if (pmcs_thread_has_user_mode(next))
		syscall_get_arguments(next, task_pt_regs(next), arguments);
	draft->sample = (struct pmcs_sample){
		.header = { sizeof(*draft), PMCS_RECORD_SAMPLE, sizeof(draft->sample) },
		.weight = weight,
		.cgroup_id = cgroup_id(pmcs_task_cgroup(next)),
		.pid = next->tgid,
		.tid = next->pid,
		.cpu = writer->cpu->id,
		.event = PMCS_WAIT_EVENT,
		.mode = PMCS_MODE_KERNEL,
		.context = PMCS_CONTEXT_TASK,
	};
	draft->wait = *wait;
	draft->wait.header = (struct pmcs_section){ .size = sizeof(*wait), .type = PMCS_SECTION_WAIT };
	draft->wait.arguments[0] = arguments[0];
	draft->wait.arguments[1] = arguments[1];
	writer->is_pending = true;
	writer->has_moved_on = false;
	irq_work_queue(&writer->work);
	return true;
}

void pmcs_wait_writer_init(struct pmcs_wait_writer *writer, struct pmcs_cpu *cpu)
{
	writer->cpu = cpu;
	writer->work = IRQ_WORK_INIT_HARD(finish_draft);
}

int pmcs_wait_writer_prepare(struct pmcs_wait_writer *writer)
{
	const struct pmcs_stacks *stacks;
	size_t bytes;
	int node;

	if (!writer->cpu)
		return 0;
	stacks = writer->cpu->stacks;
	node = cpu_to_node(writer->cpu->id);
	bytes = room_without_slice(stacks) + (stacks ? stacks->slice_room : 0);
	if (stacks && stacks->uses_tables && !writer->rules) {
		writer->rules = kvzalloc_node(sizeof(*writer->rules), GFP_KERNEL, node);
		if (!writer->rules)
			return -ENOMEM;
	}
	if (!writer->draft || bytes != writer->draft_bytes) {
		kvfree(writer->draft);
		writer->draft = kvzalloc_node(bytes, GFP_KERNEL, node);
		writer->draft_bytes = bytes;
	}
	return writer->draft ? 0 : -ENOMEM;
}

void pmcs_wait_writer_destroy(struct pmcs_wait_writer *writer)
{
	kvfree(writer->draft);
	kvfree(writer->rules);
}
