/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The interface of /dev/pmcsample, for C and C++. This header is its manual.
 *
 * A session
 * ---------
 *	fd = open(PMCS_DEVICE, O_RDWR | O_CLOEXEC);
 *	ioctl(fd, PMCS_IOC_VERSION, &version);		compare version.major
 *	ioctl(fd, PMCS_IOC_CAPS, &caps);		pick a backend
 *	ioctl(fd, PMCS_IOC_CONFIGURE, &config);		reserves the counters
 *	mmap() each CPU's ring, or use read()
 *	ioctl(fd, PMCS_IOC_START, 0);
 *	poll(), drain, PMCS_IOC_SELECT_GROUP, PMCS_IOC_STATS ...
 *	ioctl(fd, PMCS_IOC_STOP, 0);			drain once more
 *	munmap() each ring; close(fd);			frees the counters
 *
 * open() fails with EBUSY while another session exists, and with EPERM without
 * CAP_SYS_ADMIN or under the kernel's "confidentiality" lockdown. A session
 * ends when its last descriptor AND its last mapping are gone, however that
 * comes about. Mappings are not inherited across fork(). Every call may be made
 * from any thread.
 *
 * Compatibility
 * -------------
 * Each ioctl argument starts with `size`: zero the structure and set that to
 * its sizeof. Structures only grow at the end. The module reads missing fields
 * as zero, refuses unknown non-zero ones with E2BIG, and writes back no more
 * than `size` bytes, leaving in `size` how many it wrote. Unknown flags and
 * non-zero reserved fields get EINVAL. Readers must skip records and sections
 * of unknown types, and treat unknown reason codes as "not usable".
 *
 * Times are CLOCK_MONOTONIC nanoseconds. Process IDs are those of the initial
 * PID namespace. Pointers travel as 64-bit integers.
 */
#ifndef PMCSAMPLE_ABI_H
#define PMCSAMPLE_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PMCS_DEVICE "/dev/pmcsample"

#define PMCS_ABI_MAJOR 1 /* differs only if old clients cannot work */
#define PMCS_ABI_MINOR 6 /* rises with each addition */

#define PMCS_MAX_EVENTS 64
#define PMCS_MAX_GROUPS 64
#define PMCS_MAX_TGIDS 1024
#define PMCS_MAX_CGROUP_DEPTH 32
#define PMCS_MAX_FREQUENCY 100000
#define PMCS_MAX_PERIOD (1ULL << 46)
#define PMCS_MIN_PRECISE_PERIOD 512
#define PMCS_MAX_BRANCHES 32
#define PMCS_MIN_RING_BYTES (1U << 16)
#define PMCS_DEFAULT_RING_BYTES (1U << 19)
#define PMCS_MAX_RING_BYTES (1U << 26)

/* Sizes are not part of the request numbers, so that the structures can grow. */
#define PMCS_IOC_VERSION _IO(0xBC, 0x40) /* struct pmcs_version */
#define PMCS_IOC_CAPS _IO(0xBC, 0x41) /* struct pmcs_caps */
#define PMCS_IOC_CONFIGURE _IO(0xBC, 0x42) /* struct pmcs_config */
#define PMCS_IOC_SELECT_GROUP _IO(0xBC, 0x45) /* struct pmcs_group */
#define PMCS_IOC_STATS _IO(0xBC, 0x46) /* struct pmcs_stats */
#define PMCS_IOC_SET_RATE _IO(0xBC, 0x47) /* struct pmcs_rate; since 1.3 */

/*
 * Both take the argument 0 and are idempotent. When STOP returns, every sample
 * is in its ring and the statistics are final. A later START carries on with
 * the same sequence numbers, statistics and periods. Like SELECT_GROUP, STATS,
 * SET_RATE, mmap() and read(), they fail with ENODATA before a successful CONFIGURE.
 */
#define PMCS_IOC_START _IO(0xBC, 0x43)
#define PMCS_IOC_STOP _IO(0xBC, 0x44)

struct pmcs_version {
	__u32 size;
	__u16 major; /* out */
	__u16 minor; /* out */
};

/* ---- Capabilities ---- */

enum pmcs_backend_id {
	PMCS_BACKEND_MSR = 0, /* programs x86 counters itself; locks perf out */
	PMCS_BACKEND_KERNEL = 1, /* the kernel's PMU driver; lives beside perf */
	PMCS_BACKEND_TIMER = 2, /* one event, whose weight is nanoseconds */
};

#define PMCS_MAX_BACKENDS 8

/* Why a backend or a configuration cannot be used, and CONFIGURE's errno. */
enum pmcs_reason {
	PMCS_REASON_NONE = 0,
	/* EBUSY: the NMI watchdog, perf or a guest's PMU holds the counters. */
	PMCS_REASON_COUNTERS_BUSY = 1,
	/* EBUSY: firmware uses a counter that `msr` needs, or `kernel` might take. */
	PMCS_REASON_FIRMWARE = 2,
	/* ENODEV: no counters, an unknown vendor, or Intel perfmon v1. */
	PMCS_REASON_NO_PMU = 3,
	/* ENODEV: a counter faults, or forgets what is written (a hypervisor). */
	PMCS_REASON_WRITES_DROPPED = 4,
	/* ENODEV: a trial counter raised no overflow interrupt. */
	PMCS_REASON_NO_OVERFLOW = 5,
	/* ENODEV: Intel perfmon v6 or later, where perf cannot be locked out. */
	PMCS_REASON_PERFMON_V6 = 6,
	/* ENODEV: this module has no such backend. */
	PMCS_REASON_NO_BACKEND = 7,
	/* ENOSPC: the event finds no counter beside the rest of its group. */
	PMCS_REASON_NO_COUNTER = 8,
	/* EOPNOTSUPP: the kernel's driver, or every chosen CPU, lacks the event. */
	PMCS_REASON_UNSUPPORTED_EVENT = 9,
	/* EOPNOTSUPP: this CPU miscounts the event without the kernel's driver. */
	PMCS_REASON_ERRATUM = 10,
	/* EINVAL: the encoding sets bits, or names a perf type, not on offer. */
	PMCS_REASON_BAD_ENCODING = 11,
	/* EINVAL: the event's flags, groups, frequency or period. */
	PMCS_REASON_BAD_EVENT = 12,
	/* EINVAL: the CPU mask selects no CPU, or the tgids are too many. */
	PMCS_REASON_BAD_FILTER = 13,
	/* EINVAL: flags, sizes, the number of events or a reserved field. */
	PMCS_REASON_BAD_CONFIG = 14,
	/* ENOMEM: the rings would take over an eighth of memory, or none is left. */
	PMCS_REASON_NO_MEMORY = 15,
	/* EOPNOTSUPP: `msr` has no branch records, precise samples or HOST_ONLY. */
	PMCS_REASON_NEEDS_DRIVER = 16,
	/* ENODEV: AMD family 15h, where each counter takes only some of the events. */
	PMCS_REASON_CONSTRAINED_COUNTERS = 17,
};

struct pmcs_backend_caps {
	__u32 reason; /* enum pmcs_reason; NONE if it can be used now */
	__u32 reserved;
	__u64 min_period; /* shorter periods are raised to this */
};

/* Indices of pmcs_caps.cores and pmcs_event.encodings. */
enum pmcs_core_type {
	PMCS_CORE_MAIN = 0, /* every CPU, big.LITTLE's too, or an Intel hybrid's P-cores */
	PMCS_CORE_EFFICIENT = 1, /* E-cores */
	PMCS_CORE_LOW_POWER = 2, /* E-cores of a second design (Arrow Lake H) */
};

#define PMCS_MAX_CORE_TYPES 4

/*
 * The masks hold a bit for each counter that `msr` may use on every online CPU
 * of the type. They are filled in even when `msr` is not usable, as a guide for
 * `kernel`: there, expect one general counter fewer if `msr` says COUNTERS_BUSY.
 */
struct pmcs_core_caps {
	__u32 cpus; /* online CPUs of this type; if 0, the rest is 0 too */
	__u32 first_cpu;
	__u32 general_mask;
	__u32 fixed_mask; /* bit 0 instructions, 1 cycles, 2 reference cycles */
	__u32 firmware_general_mask; /* left out above, as firmware owns them */
	__u32 firmware_fixed_mask;
	__u8 general_width; /* bits */
	__u8 fixed_width;
	__u8 reserved[6];
};

enum pmcs_pmu {
	PMCS_PMU_NONE = 0,
	PMCS_PMU_INTEL = 1,
	PMCS_PMU_AMD_LEGACY = 2,
	PMCS_PMU_AMD_CORE = 3, /* PerfCtrCore */
	PMCS_PMU_AMD_V2 = 4, /* PerfMonV2 */
	PMCS_PMU_ARM_V3 = 5,
};

#define PMCS_CAP_PREEMPT_TRACKED (1U << 0) /* PMCS_SAMPLE_PREEMPT_OFF works */
#define PMCS_CAP_HYBRID (1U << 1)
/* Overflows are ordinary interrupts, so nothing is sampled while those are off. */
#define PMCS_CAP_MASKABLE (1U << 2)

/*
 * All output. The call tries each backend for real, which takes the counters
 * for a moment and may last some tenths of a second on a broken PMU. Ask before
 * CONFIGURE: afterwards it repeats the session's last answer, or fails with
 * EBUSY if there was none.
 */
struct pmcs_caps {
	__u32 size;
	__u32 flags; /* PMCS_CAP_* */
	__u32 cpu_limit; /* every CPU number is below this */
	__u32 tsc_khz; /* the rate of pmcs_sample.tsc; 0 if unknown */
	__u32 pmu; /* enum pmcs_pmu */
	__u32 pmu_version; /* Intel's architectural perfmon version, or arm64's PMUVer */
	__u64 select_mask; /* the bits that a raw encoding may set */
	struct pmcs_backend_caps backends[PMCS_MAX_BACKENDS]; /* by pmcs_backend_id */
	struct pmcs_core_caps cores[PMCS_MAX_CORE_TYPES];
};

/* ---- Configuration ---- */

/* Without this flag, the event is not counted on CPUs of that core type. */
#define PMCS_ENCODING_VALID (1U << 0)
/* `msr` on AMD: takes an even counter and the next one (event 0x03 on Zen). */
#define PMCS_ENCODING_PAIRED (1U << 1)
/* `kernel` on AMD: perf_type is that of ibs_op or ibs_fetch. Needs PMCS_EVENT_PRECISE. */
#define PMCS_ENCODING_IBS (1U << 2)

/*
 * `msr` reads config and the masks. config is the event select register without
 * its mode, interrupt and enable bits: event 7:0, unit mask 15:8, edge 18,
 * invert 23, counter mask 31:24, and on AMD the event's high bits 35:32. The
 * event takes any one counter in either mask; bits for counters that do not
 * exist are ignored, so ~0U means any general counter.
 *
 * `kernel` reads perf_type and config, as in perf_event_attr. The type must be
 * PERF_TYPE_HARDWARE, HW_CACHE, RAW or that of a core PMU (such as cpu_atom).
 * With PMCS_ENCODING_IBS, config may set only cnt_ctl (19) or rand_en (57).
 *
 * `timer` reads nothing, not even flags.
 */
struct pmcs_encoding {
	__u32 flags; /* PMCS_ENCODING_* */
	__u32 perf_type;
	__u64 config;
	__u32 general_mask;
	__u32 fixed_mask; /* the fixed counter that counts the same, or 0 */
	__u16 least_latency; /* `kernel`, precise: Intel's ldlat, in cycles; else 0 */
	__u16 reserved[11];
};

/* At least one of USER and KERNEL. */
#define PMCS_EVENT_USER (1U << 0)
#define PMCS_EVENT_KERNEL (1U << 1)
/* Takes no samples; see PMCS_CONFIG_VALUES and pmcs_event_stats.count. */
#define PMCS_EVENT_COUNT_ONLY (1U << 2)
/* With `period`: no jitter. Beware of work that is in step with the period. */
#define PMCS_EVENT_EXACT_PERIOD (1U << 3)
/* Samples carry a PMCS_SECTION_BRANCHES, with the branches of the event's modes. */
#define PMCS_EVENT_BRANCHES (1U << 4)
/*
 * PEBS or IBS: pc is the very instruction, and a load has a PMCS_SECTION_LOAD. No
 * stack is taken without PMCS_STACKS_WITH_PRECISE, since it has moved on by the time
 * of the interrupt. The mean period is at least PMCS_MIN_PRECISE_PERIOD.
 */
#define PMCS_EVENT_PRECISE (1U << 5)

#define PMCS_EVERY_GROUP (~0ULL)

/*
 * A sampled event sets exactly one of frequency and period, a count-only event
 * neither. Each period is drawn evenly from 50% to 150% of the mean. With
 * `frequency`, the mean follows the event's rate on each CPU: up at once, down
 * slowly, so a mostly idle CPU takes fewer samples than asked.
 */
struct pmcs_event {
	__u32 flags; /* PMCS_EVENT_* */
	__u32 frequency; /* samples a second on each busy CPU */
	__u64 period; /* events (`timer`: nanoseconds) between samples */
	__u64 groups; /* bit g: counts while group g is selected; not 0 */
	__u64 reserved;
	struct pmcs_encoding encodings[PMCS_MAX_CORE_TYPES];
};

/* Samples carry a PMCS_SECTION_VALUES. Every backend can do this. */
#define PMCS_CONFIG_VALUES (1U << 0)
/*
 * Since 1.1. `kernel` counts nothing while a guest runs, and so leaves KVM free to hand
 * the PMU to its guests. `timer` and IBS ignore it.
 */
#define PMCS_CONFIG_HOST_ONLY (1U << 1)

#define PMCS_NO_EVENT (~0U)

/*
 * CONFIGURE succeeds once in a session (then EALREADY): reopen the device to
 * change anything but a rate. A failure leaves nothing behind, so another backend
 * can be tried at once. It sets `reason` and `bad_event`, unless the structure
 * itself was unreadable or the caller is refused (EFAULT, E2BIG, EPERM, EALREADY).
 * Every group is checked for fit. Group 0 is selected at first.
 *
 * The chosen CPUs get a ring even while offline, and are sampled whenever they
 * are online. The tgid and cgroup filters only select samples: the counters
 * count everything on the CPU. A sample must pass both.
 */
struct pmcs_config {
	__u32 size;
	__u32 flags; /* PMCS_CONFIG_* */
	__u32 backend; /* enum pmcs_backend_id */
	__u32 ring_bytes; /* a power of two; 0: the default, written back */
	__u32 wakeup_bytes; /* at most half the ring; 0: a quarter of it */
	__u32 event_size; /* sizeof(struct pmcs_event) */
	__u32 event_count; /* 1 to PMCS_MAX_EVENTS */
	__u32 tgid_count; /* 0: every process */
	__u64 events; /* const struct pmcs_event * */
	__u64 tgids; /* const __u32 * */
	__u64 cgroup_id; /* cgroup v2 ID (inode number), with descendants; 0: all */
	__u64 cpu_mask; /* const __u8 *: CPU n is bit n % 8 of byte n / 8 */
	__u32 cpu_mask_bytes; /* 0: every CPU that is present */
	__u32 reason; /* out: enum pmcs_reason */
	__u32 bad_event; /* out: the event at fault, or PMCS_NO_EVENT */
	__u32 reserved;
};

/*
 * Switches every CPU to the events of another group, while sampling or not.
 * Each event keeps its remaining count and its period on each CPU, so rotation
 * does not bias its rate. EINVAL if no event is in the group.
 */
struct pmcs_group {
	__u32 size;
	__u32 group;
};

/*
 * Since 1.3. Changes a sampled event's frequency, if it was configured with one, or
 * else its period; the other field is 0. The limits are those of CONFIGURE, and
 * anything else gets EINVAL. It acts on every CPU, online or not, while sampling or not.
 *
 * The mean period and what is left of the present one are scaled at once, so the next
 * sample comes at the new rate. Its weight is still the advance since the last one.
 */
struct pmcs_rate {
	__u32 size;
	__u32 event; /* index into pmcs_config.events */
	__u32 frequency;
	__u32 reserved;
	__u64 period;
};

/* ---- Statistics ---- */

enum pmcs_loss {
	PMCS_LOSS_RING_FULL = 0, /* the reader fell behind, or its tail is nonsense */
	PMCS_LOSS_RING_BUSY = 1, /* the sample interrupted another's writing */
	PMCS_LOSS_NO_REGISTERS = 2, /* the interrupt came without a context */
};

#define PMCS_MAX_LOSSES 8

/*
 * Totals since CONFIGURE. In every answer, taken = stored + the sum of lost[].
 * Once stopped, count is the sum of the four weights and of what has been
 * counted towards the next sample.
 *
 * An event that floods a CPU, or with `kernel` exceeds perf's own limit, is throttled
 * there: its periods are doubled until the flood ends. It is counted and sampled
 * throughout, so its rate is weight / active_ns.
 */
struct pmcs_event_stats {
	__u64 taken; /* samples that passed the filters */
	__u64 stored; /* written to the ring */
	__u64 lost[PMCS_MAX_LOSSES]; /* by enum pmcs_loss */
	__u64 filtered; /* samples that the filters turned away */
	__u64 count; /* the counter's 64-bit total at the time of the call */
	__u64 stored_weight;
	__u64 lost_weight;
	__u64 filtered_weight;
	__u64 throttled_weight; /* counted, and set aside when the counter was disturbed */
	__u64 active_ns; /* started, selected, online and awake */
	__u64 throttled_ns; /* the part of active_ns without sampling: 0 since 1.1 */
	__u64 starved_ns; /* not in active_ns: no counter was free, or it was disturbed */
	__u64 throttles; /* how many times throttling began */
	__u64 period; /* the mean period now (over all CPUs: the largest) */
	__u64 backoff_ns; /* since 1.1: the part of active_ns with doubled periods */
};

#define PMCS_ALL_CPUS (~0U)

#define PMCS_STATE_STARTED (1U << 0) /* between START and STOP */
#define PMCS_STATE_ONLINE (1U << 1) /* the CPU (or any) is online and set up */

/*
 * For one CPU (ENXIO if it has no ring), or summed over all, times included.
 * The counts here are summed over the events.
 */
struct pmcs_stats {
	__u32 size;
	__u32 cpu; /* in: a CPU, or PMCS_ALL_CPUS */
	__u64 events; /* in: struct pmcs_event_stats * to fill, or 0 */
	__u32 event_size; /* in: sizeof(struct pmcs_event_stats) */
	__u32 event_count; /* in: room at `events`; out: how many were filled */
	__u32 state; /* PMCS_STATE_* */
	__u32 group; /* the selected group */
	__u32 core_type; /* enum pmcs_core_type, once the CPU has been online */
	__u32 reason; /* why the CPU (or any) could not be set up on its return */
	__u64 time;
	__u64 overflows; /* taken + filtered */
	__u64 taken;
	__u64 stored;
	__u64 lost[PMCS_MAX_LOSSES];
	__u64 wakeups;
	__u64 late_interrupts; /* our NMIs that came after their overflow was served */
	/*
	 * Since 1.1: how often something else has stopped or overwritten the counters of
	 * `msr` on a CPU, and from when until when the last time went uncounted. The module
	 * looks twice a second and at each STATS, and then restarts them.
	 */
	__u64 disturbances;
	__u64 disturbed_from;
	__u64 disturbed_until;
	/*
	 * Since 1.3: the time spent in the module's handler of overflows, stack walks
	 * included; 0 if pmcs_caps.tsc_khz is. One interrupt adds at most 5 ms, since a
	 * virtual CPU may be preempted during it. This leaves out the CPU's and the kernel's
	 * own entry and exit, with `kernel` the PMU driver's work, with `timer` the setting
	 * of the timer, and the ordinary interrupts that wake readers and check for floods.
	 */
	__u64 handler_ns;
};

/* ---- Rings ---- */

/*
 * Map a CPU's ring whole, after CONFIGURE (ENXIO if the CPU has none):
 *
 *	mmap(NULL, page_size + config.ring_bytes, PROT_READ | PROT_WRITE,
 *	     MAP_SHARED, fd, PMCS_RING_OFFSET(cpu));
 *
 * The first page is a struct pmcs_ring_page, and the data follow. head and tail
 * count bytes and never wrap; position p is at data[p % data_bytes]. Load head
 * with acquire order, use the records from tail up to it, then store tail with
 * release order. A record is 8-byte aligned and never straddles the ring's end.
 * Samples in one ring are in time order. A full ring drops new samples.
 *
 * poll() gives POLLIN while any ring holds wakeup_bytes, or holds anything and
 * sampling is stopped. Use a time-out to collect smaller amounts. Here and for
 * read(), sampling is not stopped while the waits of waits.h are on.
 *
 * read() is for clients that map nothing. It consumes whole records from all
 * rings, without padding and in no order between CPUs. With nothing to return it
 * gives 0 if stopped, else EAGAIN under O_NONBLOCK, else waits as poll() would.
 * EMSGSIZE: the buffer cannot hold the next record. EIO: the client has damaged
 * a ring through its mapping.
 */
#define PMCS_RING_OFFSET(cpu) ((__u64)(cpu) << 32)

struct pmcs_ring_page {
	__u32 cpu;
	__u32 data_offset; /* from the start of the mapping: the page size */
	__u64 data_bytes;
	__u64 reserved0[14];
	__u64 head; /* written by the module */
	__u64 reserved1[15];
	__u64 tail; /* written by the reader */
};

enum pmcs_record_type {
	PMCS_RECORD_PADDING = 1, /* fills the ring's end; may be a bare header */
	PMCS_RECORD_SAMPLE = 2,
};

struct pmcs_record {
	__u32 size; /* of the whole record; a multiple of 8 */
	__u16 type; /* enum pmcs_record_type */
	__u16 sections; /* offset of the first section; sections run up to `size` */
};

enum pmcs_mode {
	PMCS_MODE_USER = 0,
	PMCS_MODE_KERNEL = 1,
	PMCS_MODE_GUEST = 2, /* a KVM guest ran; pc is 0 */
};

enum pmcs_context {
	PMCS_CONTEXT_TASK = 0,
	PMCS_CONTEXT_SOFTIRQ = 1,
	PMCS_CONTEXT_HARDIRQ = 2,
	PMCS_CONTEXT_IDLE = 3,
};

#define PMCS_SAMPLE_IRQS_OFF (1U << 0) /* never seen by `timer` */
#define PMCS_SAMPLE_PREEMPT_OFF (1U << 1) /* preemption or bottom halves disabled */

struct pmcs_sample {
	struct pmcs_record header;
	__u64 tsc; /* on arm64, the generic timer's counter */
	__u64 time;
	__u64 sequence; /* of taken samples on this CPU, from 0: a gap is a loss */
	__u64 pc;
	__u64 weight; /* the counter's advance since the event's last sample here */
	__u64 cgroup_id; /* cgroup v2 */
	__u32 pid; /* the thread group; 0 for the idle task */
	__u32 tid;
	__u32 cpu;
	__u8 event; /* index into pmcs_config.events */
	__u8 mode; /* enum pmcs_mode */
	__u8 context; /* enum pmcs_context */
	__u8 flags; /* PMCS_SAMPLE_* */
};

enum pmcs_section_type {
	PMCS_SECTION_VALUES = 1,
	PMCS_SECTION_BRANCHES = 2,
	PMCS_SECTION_LOAD = 3,
	/* 4, and the ioctls 0x60 to 0x6f, are for time off a CPU: see waits.h. */
	/* 16 to 31, and the ioctls 0x50 to 0x5f, are for call stacks: see stacks.h. */
};

struct pmcs_section {
	__u32 size; /* with this header; a multiple of 8 */
	__u16 type; /* enum pmcs_section_type */
	__u16 reserved;
};

/*
 * Followed by a __u64 for each bit of `events`, lowest first: that event's total
 * on this CPU since CONFIGURE. Totals never wrap or fall.
 */
struct pmcs_values {
	struct pmcs_section header;
	__u64 events; /* bit i: event i is counting on this CPU */
};

/* With neither flag, the CPU does not say. */
#define PMCS_BRANCH_MISPREDICTED (1U << 0)
#define PMCS_BRANCH_PREDICTED (1U << 1)

/* A PMCS_SECTION_BRANCHES is filled with these: the last taken branches, newest first. */
struct pmcs_branch {
	__u64 from;
	__u64 to;
	__u64 flags; /* PMCS_BRANCH_* */
};

struct pmcs_load {
	struct pmcs_section header;
	__u64 address; /* of the data; 0 if the CPU does not say */
	__u64 source; /* a union perf_mem_data_src, as <linux/perf_event.h> has it */
	__u64 latency; /* cycles; 0 if the CPU does not say */
};

#endif /* PMCSAMPLE_ABI_H */
