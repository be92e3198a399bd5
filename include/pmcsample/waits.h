/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples of the time that threads spend off a CPU, from /dev/pmcsample. The
 * conventions are those of abi.h. All of this is from ABI 1.5.
 *
 *	ioctl(fd, PMCS_IOC_CONFIGURE, &config);		a count-only timer will do
 *	ioctl(fd, PMCS_IOC_SET_STACKS, &stacks);	if user frames are wanted
 *	ioctl(fd, PMCS_IOC_SET_WAITS, &waits);		with PMCS_WAITS_ON
 *	mmap() the table of waiters, to see who still waits
 *
 * A wait lasts from when a thread leaves a CPU until it is on one again. It is
 * sampled at its end, where the thread's stack is still the one that waited. A wait
 * that reaches the threshold is always sampled, and weighs its length. A shorter one
 * is sampled with a chance in proportion to its length, and weighs the threshold. So
 * the weights have no bias. The threshold is the period, and doubles on a CPU for as
 * long as that takes more than two samples in a period.
 *
 * The samples are in the usual rings and pass the session's filters. Their `event` is
 * PMCS_WAIT_EVENT and their `sequence` 0. Each has a PMCS_SECTION_WAIT, and kernel
 * frames even without SET_STACKS, since those tell why it waited. If the thread had moved
 * on before its stack could be taken, there are no frames, and the pc is 0.
 *
 * Every call fails with ENODATA before CONFIGURE, and the others also before SET_WAITS.
 */
#ifndef PMCSAMPLE_WAITS_H
#define PMCSAMPLE_WAITS_H

#include <pmcsample/stacks.h>

#define PMCS_IOC_SET_WAITS _IO(0xBC, 0x60) /* struct pmcs_wait_config */
#define PMCS_IOC_WAIT_STATS _IO(0xBC, 0x61) /* struct pmcs_wait_stats */
#define PMCS_IOC_READ_THREAD _IO(0xBC, 0x62) /* struct pmcs_thread */

#define PMCS_WAIT_EVENT 0xff
#define PMCS_SECTION_WAIT 4 /* struct pmcs_wait */

#define PMCS_MIN_WAIT_PERIOD 10000
#define PMCS_MAX_WAIT_PERIOD (1ULL << 39) /* nor does a threshold double beyond it */
#define PMCS_MIN_WAITERS (1U << 10)
#define PMCS_MAX_WAITERS (1U << 22)

#define PMCS_WAITS_ON (1U << 0)

/*
 * Hooks the scheduler, lets go of it, or changes the period. START and STOP have no
 * say in that, and SET_STACKS gets EBUSY while waits are on. Turning them on empties
 * the table. When they have been turned off, every sample is in its ring. EINVAL:
 * `slots` differs from the first call's. EOPNOTSUPP: the kernel has no tracepoints.
 */
struct pmcs_wait_config {
	__u32 size;
	__u32 flags; /* PMCS_WAITS_ON */
	__u32 slots; /* of the table: a power of two, and four for each thread or more */
	__u32 reserved;
	__u64 period; /* in nanoseconds */
	__u64 started; /* out: when they were turned on, or 0; no wait begins earlier */
};

/* All output: totals over all CPUs since the first SET_WAITS. */
struct pmcs_wait_stats {
	__u32 size;
	__u32 reserved;
	__u64 switches; /* that the hook has seen */
	__u64 taken; /* samples that passed the filters */
	__u64 lost; /* the part of those that is in no ring */
	__u64 untracked; /* waits of threads that found no slot */
	__u64 handler_ns; /* in writing samples, as in pmcs_stats, which leaves this out */
};

/*
 * The user registers that a thread last entered the kernel with. They are its present
 * ones for as long as it is off a CPU. ESRCH: there is no such thread. ENXIO: it has no
 * user mode. EPERM: the caller lacks CAP_SYS_PTRACE, or the kernel is locked down.
 */
struct pmcs_thread {
	__u32 size;
	__u32 tid; /* in */
	__u64 thread_pointer;
	__u64 start_stack; /* of its process, as in runtimes.h */
	struct pmcs_registers registers;
};

#define PMCS_WAIT_IO (1U << 0) /* the kernel accounts for it as waiting for I/O */
#define PMCS_WAIT_KERNEL_THREAD (1U << 1)

struct pmcs_wait {
	struct pmcs_section header;
	__u64 since;
	__u64 ready; /* from here on the thread only lacked a CPU */
	__u64 until;
	__u64 threshold; /* twice that, for a short wait that two samples fall in */
	__u64 ran; /* the thread's time on a CPU while waits were on */
	__u64 arguments[2]; /* the first two of its last system call */
	__u32 flags; /* PMCS_WAIT_* */
	__u32 reserved;
};

/*
 * The table has one of these for each thread that has been woken or switched while
 * waits were on. wait_step.h says where. Map it whole, after SET_WAITS:
 *
 *	mmap(NULL, slots * sizeof(struct pmcs_waiter), PROT_READ | PROT_WRITE,
 *	     MAP_SHARED, fd, PMCS_WAITERS_OFFSET);
 *
 * Load `since` with acquire order. The other fields are of that wait if it is not 0,
 * and is still the same afterwards. The client writes only `ignored`.
 */
#define PMCS_WAITERS_OFFSET (1ULL << 31)

struct pmcs_waiter {
	__u32 tid; /* 0 in a free slot */
	__u32 pid;
	__u64 since; /* 0 while it runs */
	__u64 ready; /* 0 while it is blocked; while it runs, since when it does */
	__u64 ran;
	__u32 credit; /* how near its short waits have come to a sample */
	__u16 cpu; /* the one that it left */
	__u8 flags; /* PMCS_WAIT_* */
	__u8 ignored; /* if not 0, none of this thread's waits is sampled */
};

#endif /* PMCSAMPLE_WAITS_H */
