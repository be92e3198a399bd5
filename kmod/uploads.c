// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/threads.h>
#include <linux/uaccess.h>

#include "argument.h"
#include "uploads.h"

/* Retired memory is freed in batches of our own, since kvfree_rcu()'s have no bound. */
#define MAX_RETIRED_BYTES SZ_1M
/* Its key is sparse, so it has several nodes of the xarray to itself. */
#define RUNTIME_FOOTPRINT SZ_4K

void pmcs_uploads_init(struct pmcs_uploads *uploads, u64 limit)
{
	xa_init(&uploads->processes);
	xa_init(&uploads->runtimes);
	xa_init(&uploads->tables);
	init_llist_head(&uploads->retired);
	mutex_init(&uploads->lock);
	uploads->limit = limit;
}

static u64 process_footprint(u32 count)
{
	return sizeof(struct pmcs_process) + (u64)count * sizeof(struct pmcs_code);
}

static void retire(struct pmcs_uploads *uploads, struct llist_node *allocation, u64 footprint)
{
	uploads->bytes -= footprint;
	uploads->retired_bytes += footprint;
	llist_add(allocation, &uploads->retired);
}

/* No interrupt may be reading any of it. */
static void free_retired(struct pmcs_uploads *uploads)
{
	struct llist_node *allocation, *next;

	llist_for_each_safe(allocation, next, llist_del_all(&uploads->retired)) {
		kvfree(allocation);
		cond_resched();
	}
	uploads->retired_bytes = 0;
}

static void put_table(struct pmcs_uploads *uploads, struct pmcs_table *table)
{
	if (!table || --table->users)
		return;
	uploads->table_count--;
	uploads->table_bytes -= table->footprint;
	retire(uploads, &table->retired, table->footprint);
}

/* The process must be out of uploads->processes by now. */
static void retire_process(struct pmcs_uploads *uploads, struct pmcs_process *process)
{
	u32 i;

	for (i = 0; i < process->count; i++)
		put_table(uploads, process->code[i].table);
	uploads->process_count--;
	retire(uploads, &process->retired, process_footprint(process->count));
}

/* Only the copy is checked: the client can change its own at any time. */
static int fill_table(struct pmcs_table *table, const struct pmcs_table_upload *upload)
{
	void *data = (void *)table + offsetof(struct pmcs_table, header);

	if (copy_from_user(data, u64_to_user_ptr(upload->data), upload->bytes))
		return -EFAULT;
	return pmcs_unwind_table_is_valid(data, upload->bytes) ? 0 : -ENOEXEC;
}

static int add_table(struct pmcs_uploads *uploads, const struct pmcs_table_upload *upload)
{
	u64 footprint = offsetof(struct pmcs_table, header) + upload->bytes;
	struct pmcs_table *table;
	int err;

	if (!upload->id)
		return -EINVAL;
	if (upload->bytes < sizeof(table->header) || upload->bytes > PMCS_UNWIND_MAX_BYTES)
		return -ENOEXEC;
	if (xa_load(&uploads->tables, upload->id))
		return -EEXIST;
	if (uploads->table_count == PMCS_MAX_TABLES || uploads->bytes + footprint > uploads->limit)
		return -ENOSPC;
	table = kvmalloc(footprint, GFP_KERNEL | __GFP_NOWARN);
	if (!table)
		return -ENOMEM;
	table->footprint = footprint;
	table->users = 1;
	err = fill_table(table, upload) ?:
	      xa_insert(&uploads->tables, upload->id, table, GFP_KERNEL);
	if (err) {
		kvfree(table);
		return err;
	}
	uploads->table_count++;
	uploads->table_bytes += footprint;
	uploads->bytes += footprint;
	return 0;
}

static int drop_table(struct pmcs_uploads *uploads, u32 id)
{
	struct pmcs_table *table = xa_erase(&uploads->tables, id);

	if (!table)
		return -ENOENT;
	put_table(uploads, table);
	return 0;
}

static int fill_process(struct pmcs_uploads *uploads, struct pmcs_process *process,
			const struct pmcs_ranges_upload *upload)
{
	const struct pmcs_range __user *ranges = u64_to_user_ptr(upload->ranges);
	u64 previous_end = 0;
	u32 i;

	process->key = upload->key;
	process->serial = ++uploads->last_serial;
	process->generation = upload->generation;
	process->count = upload->count;
	for (i = 0; i < upload->count; i++) {
		struct pmcs_table *table;
		struct pmcs_range range;

		if (copy_from_user(&range, ranges + i, sizeof(range)))
			return -EFAULT;
		if (range.reserved || range.start < previous_end || range.end <= range.start)
			return -EINVAL;
		table = xa_load(&uploads->tables, range.table);
		if (!table && range.table != PMCS_FRAME_POINTERS)
			return -ENOENT;
		process->code[i] =
			(struct pmcs_code){ range.start, range.end, range.file_offset, table };
		previous_end = range.end;
	}
	return 0;
}

static bool has_room_for(const struct pmcs_uploads *uploads, u32 count,
			 const struct pmcs_process *replaced)
{
	u64 freed = replaced ? process_footprint(replaced->count) : 0;

	return (replaced || uploads->process_count < PMCS_MAX_PROCESSES) &&
	       uploads->bytes - freed + process_footprint(count) <= uploads->limit;
}

static int set_ranges(struct pmcs_uploads *uploads, const struct pmcs_ranges_upload *upload)
{
	struct pmcs_process *old = xa_load(&uploads->processes, upload->tgid), *process;
	int err;
	u32 i;

	if (!upload->tgid || upload->tgid > PID_MAX_LIMIT || !upload->generation ||
	    upload->count > PMCS_MAX_RANGES)
		return -EINVAL;
	if (!has_room_for(uploads, upload->count, old))
		return -ENOSPC;
	process = kvmalloc(process_footprint(upload->count), GFP_KERNEL | __GFP_NOWARN);
	if (!process)
		return -ENOMEM;
	/* The store has release order: interrupts see the process and its tables complete. */
	err = fill_process(uploads, process, upload) ?:
	      xa_err(xa_store(&uploads->processes, upload->tgid, process, GFP_KERNEL));
	if (err) {
		kvfree(process);
		return err;
	}
	/* Until here, the lock has kept the tables alive. */
	for (i = 0; i < process->count; i++)
		if (process->code[i].table)
			process->code[i].table->users++;
	uploads->process_count++;
	uploads->bytes += process_footprint(process->count);
	if (old)
		retire_process(uploads, old);
	return 0;
}

static int drop_ranges(struct pmcs_uploads *uploads, u32 tgid)
{
	struct pmcs_process *process = xa_erase(&uploads->processes, tgid);

	if (!process)
		return -ENOENT;
	retire_process(uploads, process);
	return 0;
}

static int drop_runtime(struct pmcs_uploads *uploads, unsigned long start_stack)
{
	struct pmcs_held_runtime *held = xa_erase(&uploads->runtimes, start_stack);

	if (!held)
		return -ENOENT;
	WRITE_ONCE(uploads->runtime_count, uploads->runtime_count - 1);
	retire(uploads, &held->retired, RUNTIME_FOOTPRINT);
	return 0;
}

static int set_runtime(struct pmcs_uploads *uploads, const struct pmcs_runtime_upload *upload)
{
	struct pmcs_held_runtime *old = xa_load(&uploads->runtimes, upload->start_stack), *held;
	int err;

	if (upload->reserved || upload->runtime.reserved || upload->runtime.kind > PMCS_RUNTIME_HOTSPOT)
		return -EINVAL;
	if (upload->runtime.kind == PMCS_RUNTIME_NONE)
		return drop_runtime(uploads, upload->start_stack);
	if (!old && (uploads->runtime_count == PMCS_MAX_RUNTIMES ||
		     uploads->bytes + RUNTIME_FOOTPRINT > uploads->limit))
		return -ENOSPC;
	held = kmalloc(sizeof(*held), GFP_KERNEL);
	if (!held)
		return -ENOMEM;
	held->runtime = upload->runtime;
	err = xa_err(xa_store(&uploads->runtimes, upload->start_stack, held, GFP_KERNEL));
	if (err) {
		kfree(held);
		return err;
	}
	uploads->bytes += RUNTIME_FOOTPRINT;
	if (old)
		retire(uploads, &old->retired, RUNTIME_FOOTPRINT);
	else
		WRITE_ONCE(uploads->runtime_count, uploads->runtime_count + 1);
	return 0;
}

static int change(struct pmcs_uploads *uploads, unsigned int request, void __user *argument)
{
	struct pmcs_runtime_upload runtime;
	struct pmcs_ranges_upload ranges;
	struct pmcs_table_upload table;
	struct pmcs_drop drop;

	switch (request) {
	case PMCS_IOC_ADD_TABLE:
		return pmcs_argument_read(&table, sizeof(table), sizeof(table), argument) ?:
		       add_table(uploads, &table);
	case PMCS_IOC_SET_RANGES:
		return pmcs_argument_read(&ranges, sizeof(ranges), sizeof(ranges), argument) ?:
		       set_ranges(uploads, &ranges);
	case PMCS_IOC_SET_RUNTIME:
		return pmcs_argument_read(&runtime, sizeof(runtime), sizeof(runtime), argument) ?:
		       set_runtime(uploads, &runtime);
	case PMCS_IOC_DROP_TABLE:
		return pmcs_argument_read(&drop, sizeof(drop), sizeof(drop), argument) ?:
		       drop_table(uploads, drop.id);
	default:
		return pmcs_argument_read(&drop, sizeof(drop), sizeof(drop), argument) ?:
		       drop_ranges(uploads, drop.id);
	}
}

int pmcs_uploads_change(struct pmcs_uploads *uploads, unsigned int request, void __user *argument)
{
	int err;

	if (mutex_lock_killable(&uploads->lock))
		return -EINTR;
	err = change(uploads, request, argument);
	if (uploads->retired_bytes > MAX_RETIRED_BYTES) {
		synchronize_rcu();
		free_retired(uploads);
	}
	mutex_unlock(&uploads->lock);
	return err;
}

int pmcs_uploads_count(struct pmcs_uploads *uploads, struct pmcs_stack_stats *stats)
{
	if (mutex_lock_killable(&uploads->lock))
		return -EINTR;
	stats->upload_bytes = uploads->bytes;
	stats->table_bytes = uploads->table_bytes;
	stats->tables = uploads->table_count;
	stats->processes = uploads->process_count;
	mutex_unlock(&uploads->lock);
	return 0;
}

void pmcs_uploads_destroy(struct pmcs_uploads *uploads)
{
	unsigned long index;
	void *entry;

	xa_for_each(&uploads->processes, index, entry) {
		drop_ranges(uploads, index);
		cond_resched();
	}
	xa_for_each(&uploads->runtimes, index, entry)
		drop_runtime(uploads, index);
	xa_for_each(&uploads->tables, index, entry)
		drop_table(uploads, index);
	free_retired(uploads);
	xa_destroy(&uploads->processes);
	xa_destroy(&uploads->runtimes);
	xa_destroy(&uploads->tables);
	mutex_destroy(&uploads->lock);
}
