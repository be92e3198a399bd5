/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers of Intel's and AMD's core PMUs, and what one CPU has of them. */
#ifndef PMCS_X86_PMU_H
#define PMCS_X86_PMU_H

#include <asm/apic.h>
#include <asm/asm.h>
#include <pmcsample/abi.h>

#include "compat.h"

/* Counters are numbered as in the global status: general ones from 0, fixed from 32. */
#define PMCS_FIRST_FIXED 32
#define PMCS_MAX_GENERAL 8
#define PMCS_MAX_FIXED 3
#define PMCS_MAX_COUNTERS (PMCS_MAX_GENERAL + PMCS_MAX_FIXED)

#define PMCS_SELECT_USER BIT_ULL(16)
#define PMCS_SELECT_KERNEL BIT_ULL(17)
#define PMCS_SELECT_INTERRUPT BIT_ULL(20)
#define PMCS_SELECT_ENABLE BIT_ULL(22)

/* Each fixed counter has four bits of this register. */
#define PMCS_MSR_FIXED_CONTROL 0x38d
#define PMCS_FIXED_FIELD 0xfULL
#define PMCS_FIXED_KERNEL 0x1ULL
#define PMCS_FIXED_USER 0x2ULL
#define PMCS_FIXED_INTERRUPT 0x8ULL
#define PMCS_FIXED_SHIFT(number) (4 * ((number) - PMCS_FIRST_FIXED))

#define PMCS_INTEL_ATOM_CORE 0x20 /* in CPUID leaf 0x1A */

/* When a handler must unmask the APIC's entry, lest the CPU raise spurious NMIs. */
enum pmcs_unmask_order {
	PMCS_UNMASK_ON_ENTRY,
	PMCS_UNMASK_BEFORE_THAW,
	PMCS_UNMASK_LAST,
};

struct pmcs_x86_pmu {
	enum pmcs_pmu kind;
	enum pmcs_unmask_order unmask_order;
	u8 version; /* Intel's */
	u8 general_width;
	u8 fixed_width;
	u8 stride; /* between the registers of neighbouring general counters */
	u32 select_msr;
	u32 counter_msr;
	u32 status_msr; /* these three are 0 without global control */
	u32 control_msr;
	u32 clear_msr;
	u64 usable; /* a bit for each counter */
	u64 firmware;
};

/* What is needed to load and read one counter. */
struct pmcs_counter {
	u64 mask; /* of its width */
	u64 half_range; /* the mask without its top bit */
	u64 status_bit;
	u64 max_period;
	u32 msr;
	u32 rdpmc_index;
};

/* Describes the calling CPU, from CPUID alone. */
void pmcs_pmu_identify(struct pmcs_x86_pmu *pmu);
/* These give what all CPUs have in common. */
enum pmcs_pmu pmcs_pmu_kind(void);
u8 pmcs_pmu_intel_version(void);

/* Locks perf out of every CPU's counters, or says why that cannot be done. */
enum pmcs_reason pmcs_pmu_reserve(void);
void pmcs_pmu_unreserve(void);

/* With the counters reserved: sets aside firmware's, and checks that the rest respond. */
enum pmcs_reason pmcs_pmu_inspect(struct pmcs_x86_pmu *pmu);

/* Those of the usable counters that are enabled now. */
u64 pmcs_pmu_enabled(const struct pmcs_x86_pmu *pmu);

void pmcs_pmu_counter(const struct pmcs_x86_pmu *pmu, unsigned int number,
		      struct pmcs_counter *counter);

static inline u32 pmcs_pmu_select_msr(const struct pmcs_x86_pmu *pmu, unsigned int number)
{
	return pmu->select_msr + number * pmu->stride;
}

/* Reads 0 where a hypervisor makes the instruction fault. */
static inline u64 pmcs_counter_read(const struct pmcs_counter *counter)
{
	u64 low = 0, high = 0;

	asm volatile("1: rdpmc\n2:\n" _ASM_EXTABLE(1b, 2b)
		     : "+a"(low), "+d"(high) : "c"(counter->rdpmc_index) : "memory");
	return (high << 32 | low) & counter->mask;
}

/* A counter is always loaded with a negative value, so its top bit tells. */
static inline bool pmcs_counter_overflowed(const struct pmcs_counter *counter, u64 value)
{
	return value <= counter->half_range;
}

/* Delivery masks the entry on Intel. apic_write() is not available to modules. */
static inline void pmcs_pmu_unmask(void)
{
	apic->write(APIC_LVTPC, APIC_DM_NMI);
}

#endif /* PMCS_X86_PMU_H */
