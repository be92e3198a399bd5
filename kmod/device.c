// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /dev/pmcsample. mmap, poll and read never take the control lock: mmap runs
 * under the caller's mmap_lock, which perf takes inside locks that nest in ours.
 * They need none, as a session's rings are fixed from its publication in
 * client->session until the file is released.
 */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "argument.h"
#include "caps.h"
#include "config.h"
#include "device.h"
#include "session.h"
#include "stacks.h"
#include "stats.h"
#include "thread.h"
#include "waits.h"

struct pmcs_client {
	struct pmcs_session *session; /* set once, with release order */
	struct mutex setup_lock; /* orders CAPS and CONFIGURE; guards caps */
	struct pmcs_caps caps; /* the last answer; size is 0 if none */
	struct mutex read_lock; /* guards the tails against read(), and next_ring */
	unsigned int next_ring;
	wait_queue_head_t readers;
};

static atomic_t device_taken;

static struct pmcs_session *session_of(struct pmcs_client *client)
{
	/* Pairs with the release in configure(). */
	return smp_load_acquire(&client->session);
}

/* Samples reveal kernel addresses, so the rule is that of perf's kernel profiling. */
static int check_lockdown(void)
{
	return security_locked_down(LOCKDOWN_PERF);
}

static int device_open(struct inode *inode, struct file *file)
{
	struct pmcs_client *client;

	if (!capable(CAP_SYS_ADMIN) || check_lockdown())
		return -EPERM;
	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return -ENOMEM;
	if (atomic_xchg(&device_taken, 1)) {
		kfree(client);
		return -EBUSY;
	}
	mutex_init(&client->setup_lock);
	mutex_init(&client->read_lock);
	init_waitqueue_head(&client->readers);
	file->private_data = client;
	return stream_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct pmcs_client *client = file->private_data;

	if (client->session)
		pmcs_session_destroy(client->session);
	kfree(client);
	atomic_set_release(&device_taken, 0);
	return 0;
}

static int get_version(void __user *argument)
{
	struct pmcs_version version;
	int err = pmcs_argument_read(&version, sizeof(version), sizeof(version), argument);

	if (err)
		return err;
	version.major = PMCS_ABI_MAJOR;
	version.minor = PMCS_ABI_MINOR;
	return pmcs_argument_write(argument, &version);
}

static int get_caps(struct pmcs_client *client, void __user *argument)
{
	struct pmcs_caps caps;
	int err = pmcs_argument_read(&caps, sizeof(caps), offsetofend(struct pmcs_caps, flags),
				     argument);
	u32 size = caps.size;

	if (err)
		return err;
	if (mutex_lock_killable(&client->setup_lock))
		return -EINTR;
	if (!client->session)
		pmcs_caps_probe(&client->caps);
	caps = client->caps;
	mutex_unlock(&client->setup_lock);
	if (!caps.size)
		return -EBUSY;
	caps.size = size;
	return pmcs_argument_write(argument, &caps);
}

static int configure(struct pmcs_client *client, struct pmcs_config *config)
{
	struct pmcs_session *session;
	struct pmcs_plan *plan;

	if (client->session)
		return -EALREADY;
	plan = pmcs_plan_create(config);
	if (IS_ERR(plan))
		return PTR_ERR(plan);
	session = pmcs_session_create(plan, &client->readers, config);
	if (!session)
		return pmcs_reason_errno(config->reason);
	/* Publishes the finished session to session_of(). */
	smp_store_release(&client->session, session);
	return 0;
}

static int set_config(struct pmcs_client *client, void __user *argument)
{
	struct pmcs_config config;
	int err;

	if (check_lockdown())
		return -EPERM;
	err = pmcs_argument_read(&config, sizeof(config), sizeof(config), argument);
	if (err)
		return err;
	config.reason = PMCS_REASON_NONE;
	config.bad_event = PMCS_NO_EVENT;
	/* Finds an unwritable argument while failing still leaves nothing behind. */
	err = pmcs_argument_write(argument, &config);
	if (err)
		return err;
	if (mutex_lock_killable(&client->setup_lock))
		return -EINTR;
	err = configure(client, &config);
	mutex_unlock(&client->setup_lock);
	return pmcs_argument_write(argument, &config) ?: err;
}

static int set_started(struct pmcs_session *session, bool started, unsigned long argument)
{
	if (argument)
		return -EINVAL;
	if (started && check_lockdown())
		return -EPERM;
	pmcs_session_set_started(session, started);
	return 0;
}

static int select_group(struct pmcs_session *session, void __user *argument)
{
	struct pmcs_group group;
	int err = pmcs_argument_read(&group, sizeof(group), sizeof(group), argument);

	return err ?: pmcs_session_select_group(session, group.group);
}

static int set_rate(struct pmcs_session *session, void __user *argument)
{
	struct pmcs_rate rate;
	int err = pmcs_argument_read(&rate, sizeof(rate), sizeof(rate), argument);

	return err ?: pmcs_session_set_rate(session, rate);
}

static int set_stacks(struct pmcs_session *session, void __user *argument)
{
	struct pmcs_stacks *stacks = pmcs_stacks_create(argument, session->plan->cpus);

	return IS_ERR(stacks) ? PTR_ERR(stacks) : pmcs_session_set_stacks(session, stacks);
}

static int set_waits(struct pmcs_session *session, void __user *argument)
{
	struct pmcs_wait_config config;
	int err = pmcs_argument_read(&config, sizeof(config), sizeof(config), argument);

	if (err)
		return err;
	if (config.flags & PMCS_WAITS_ON && check_lockdown())
		return -EPERM;
	/* The first write finds an unwritable argument while failing still changes nothing. */
	return pmcs_argument_write(argument, &config) ?: pmcs_waits_set(session, &config) ?:
	       pmcs_argument_write(argument, &config);
}

static int read_thread(void __user *argument)
{
	return !capable(CAP_SYS_PTRACE) || check_lockdown() ? -EPERM : pmcs_thread_report(argument);
}

static long device_ioctl(struct file *file, unsigned int request, unsigned long value)
{
	struct pmcs_client *client = file->private_data;
	struct pmcs_session *session = session_of(client);
	struct pmcs_waits *waits = session ? pmcs_session_waits(session) : NULL;
	void __user *argument = (void __user *)value;

	switch (request) {
	case PMCS_IOC_VERSION:
		return get_version(argument);
	case PMCS_IOC_CAPS:
		return get_caps(client, argument);
	case PMCS_IOC_CONFIGURE:
		return set_config(client, argument);
	case PMCS_IOC_START:
	case PMCS_IOC_STOP:
		return session ? set_started(session, request == PMCS_IOC_START, value) : -ENODATA;
	case PMCS_IOC_SELECT_GROUP:
		return session ? select_group(session, argument) : -ENODATA;
	case PMCS_IOC_STATS:
		return session ? pmcs_stats_report(session, argument) : -ENODATA;
	case PMCS_IOC_SET_RATE:
		return session ? set_rate(session, argument) : -ENODATA;
	case PMCS_IOC_SET_STACKS:
		return session ? set_stacks(session, argument) : -ENODATA;
	case PMCS_IOC_SET_WAITS:
		return session ? set_waits(session, argument) : -ENODATA;
	case PMCS_IOC_WAIT_STATS:
		return waits ? pmcs_waits_report(waits, argument) : -ENODATA;
	case PMCS_IOC_READ_THREAD:
		return waits ? read_thread(argument) : -ENODATA;
	default:
		return pmcs_stacks_ioctl(session ? pmcs_session_stacks(session) : NULL, request,
					 argument);
	}
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct pmcs_session *session = session_of(file->private_data);
	const unsigned long pages_per_cpu = PMCS_RING_OFFSET(1) >> PAGE_SHIFT;
	struct pmcs_cpu *cpu;

	if (!session)
		return -ENODATA;
	if (vma->vm_pgoff == PMCS_WAITERS_OFFSET >> PAGE_SHIFT) {
		struct pmcs_waits *waits = pmcs_session_waits(session);

		return waits ? pmcs_waits_map(waits, vma) : -ENODATA;
	}
	if (vma->vm_pgoff % pages_per_cpu)
		return -EINVAL;
	cpu = pmcs_session_cpu(session, vma->vm_pgoff / pages_per_cpu);
	return cpu ? pmcs_ring_map(&cpu->ring, vma) : -ENXIO;
}

/* Asks every ring, for each must be told that a reader may now go to sleep. */
static bool any_ring_ready(struct pmcs_session *session)
{
	bool stopped = pmcs_session_is_stopped(session);
	struct pmcs_cpu *cpu;
	bool ready = false;

	pmcs_for_each_cpu(cpu, session)
		ready |= pmcs_ring_poll(&cpu->ring, stopped);
	return ready;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct pmcs_client *client = file->private_data;
	struct pmcs_session *session;

	poll_wait(file, &client->readers, table);
	session = session_of(client);
	return session && any_ring_ready(session) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* Starts one ring further each time, so that a small buffer starves no CPU. */
static ssize_t read_rings(struct pmcs_client *client, char __user *buffer, size_t room)
{
	ssize_t total = 0, err = 0;
	unsigned int i;

	if (mutex_lock_interruptible(&client->read_lock))
		return -ERESTARTSYS;
	client->next_ring = (client->next_ring + 1) % nr_cpu_ids;
	for (i = 0; i < nr_cpu_ids; i++) {
		struct pmcs_cpu *cpu = client->session->cpus[(client->next_ring + i) % nr_cpu_ids];
		ssize_t got = cpu ? pmcs_ring_read(&cpu->ring, buffer + total, room - total) : 0;

		if (got < 0)
			err = got;
		else
			total += got;
	}
	mutex_unlock(&client->read_lock);
	return total ?: err;
}

static ssize_t device_read(struct file *file, char __user *buffer, size_t room, loff_t *position)
{
	struct pmcs_client *client = file->private_data;
	struct pmcs_session *session = session_of(client);

	if (!session)
		return -ENODATA;
	for (;;) {
		bool stopped = pmcs_session_is_stopped(session);
		ssize_t got = read_rings(client, buffer, room);

		if (got || stopped)
			return got;
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (signal_pending(current) ||
		    wait_event_interruptible(client->readers, any_ring_ready(session) ||
					     pmcs_session_is_stopped(session)))
			return -ERESTARTSYS;
	}
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
	.read = device_read,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "pmcsample",
	.fops = &device_operations,
	.mode = 0600,
};

int pmcs_device_init(void)
{
	return misc_register(&device);
}

void pmcs_device_exit(void)
{
	misc_deregister(&device);
}
