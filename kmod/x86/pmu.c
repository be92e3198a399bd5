// SPDX-License-Identifier: GPL-2.0-or-later
#include <asm/nmi.h>

#include "bits.h"
#include "pmu.h"

#define INTEL_SELECT 0x186
#define INTEL_COUNTER 0xc1 /* takes 32 bits, and extends the sign */
#define INTEL_WIDE_COUNTER 0x4c1
#define INTEL_FIXED_COUNTER 0x309
#define INTEL_CAPABILITIES 0x345
#define INTEL_HAS_WIDE_COUNTERS BIT_ULL(13)
#define INTEL_STATUS 0x38e
#define INTEL_CONTROL 0x38f
#define INTEL_CLEAR 0x390
#define INTEL_RDPMC_FIXED BIT(30)

#define AMD_LEGACY_SELECT 0xc0010000
#define AMD_LEGACY_COUNTER 0xc0010004
#define AMD_LEGACY_COUNTERS 4
#define AMD_CORE_SELECT 0xc0010200
#define AMD_CORE_COUNTER 0xc0010201
#define AMD_CORE_COUNTERS 6
#define AMD_STATUS 0xc0000300
#define AMD_CONTROL 0xc0000301
#define AMD_CLEAR 0xc0000302
#define AMD_WIDTH 48

u8 pmcs_pmu_intel_version(void)
{
	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL || boot_cpu_data.cpuid_level < 0xa)
		return 0;
	return cpuid_eax(0xa) & 0xff;
}

enum pmcs_pmu pmcs_pmu_kind(void)
{
	if (!boot_cpu_has(X86_FEATURE_APIC))
		return PMCS_PMU_NONE;
	/* Without the feature bit, the kernel's reservations do not cover these registers. */
	if (pmcs_pmu_intel_version() >= 2 && boot_cpu_has(X86_FEATURE_ARCH_PERFMON))
		return PMCS_PMU_INTEL;
	if (boot_cpu_data.x86_vendor != X86_VENDOR_AMD &&
	    boot_cpu_data.x86_vendor != X86_VENDOR_HYGON)
		return PMCS_PMU_NONE;
	if (!boot_cpu_has(X86_FEATURE_PERFCTR_CORE))
		return PMCS_PMU_AMD_LEGACY;
	if (boot_cpu_data.extended_cpuid_level >= 0x80000022 && cpuid_eax(0x80000022) & 1)
		return PMCS_PMU_AMD_V2;
	return PMCS_PMU_AMD_CORE;
}

static enum pmcs_unmask_order intel_unmask_order(void)
{
	if (boot_cpu_data.x86 != 6)
		return PMCS_UNMASK_LAST;
	switch (boot_cpu_data.x86_model) {
	case 0x00 ... 0x3b: /* up to Ivy Bridge */
	case 0x3e: /* Ivy Bridge servers */
	case 0x4a: case 0x4c: case 0x4d: case 0x5a: case 0x75: /* Silvermont, Airmont */
	case 0x5c: case 0x5f: case 0x7a: /* Goldmont */
	case 0x57: case 0x85: /* Xeon Phi */
		return PMCS_UNMASK_ON_ENTRY;
	}
	/* Gracemont is the first E-core with AVX2. */
	if (boot_cpu_data.cpuid_level >= 0x1a && cpuid_eax(0x1a) >> 24 == PMCS_INTEL_ATOM_CORE &&
	    boot_cpu_has(X86_FEATURE_AVX2))
		return PMCS_UNMASK_BEFORE_THAW;
	return PMCS_UNMASK_LAST;
}

/* On recent hybrids leaf 0xA holds only what the core types share. */
static void intel_own_counters(u32 *general, u32 *fixed)
{
	u32 eax, ebx, ecx, edx;

	if (boot_cpu_data.cpuid_level < 0x23)
		return;
	cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
	if (!(eax & BIT(8)))
		return;
	cpuid_count(0x23, 0, &eax, &ebx, &ecx, &edx);
	if (eax & BIT(1))
		cpuid_count(0x23, 1, general, fixed, &ecx, &edx);
}

static bool intel_has_wide_counters(void)
{
	u64 capabilities;

	return boot_cpu_has(X86_FEATURE_PDCM) && !rdmsrq_safe(INTEL_CAPABILITIES, &capabilities) &&
	       capabilities & INTEL_HAS_WIDE_COUNTERS;
}

static bool width_is_sane(u8 bits)
{
	return bits >= 24 && bits <= 64;
}

static void identify_intel(struct pmcs_x86_pmu *pmu)
{
	u32 eax, ebx, ecx, edx, general, fixed;

	cpuid_count(0xa, 0, &eax, &ebx, &ecx, &edx);
	pmu->version = eax & 0xff;
	pmu->general_width = eax >> 16 & 0xff;
	pmu->fixed_width = edx >> 5 & 0xff;
	general = BIT(min_t(u32, eax >> 8 & 0xff, PMCS_MAX_GENERAL)) - 1;
	fixed = (BIT(edx & 0x1f) - 1) | (pmu->version >= 5 ? ecx : 0);
	intel_own_counters(&general, &fixed);
	/* The microcode that works around a TSX erratum may overwrite counter 3. */
	if (boot_cpu_has(X86_FEATURE_TSX_FORCE_ABORT))
		general &= ~BIT(3);
	if (width_is_sane(pmu->general_width))
		pmu->usable = general & GENMASK(PMCS_MAX_GENERAL - 1, 0);
	if (width_is_sane(pmu->fixed_width))
		pmu->usable |= (fixed & GENMASK_ULL(PMCS_MAX_FIXED - 1, 0)) << PMCS_FIRST_FIXED;

	pmu->stride = 1;
	pmu->select_msr = INTEL_SELECT;
	pmu->counter_msr = intel_has_wide_counters() ? INTEL_WIDE_COUNTER : INTEL_COUNTER;
	pmu->status_msr = INTEL_STATUS;
	pmu->control_msr = INTEL_CONTROL;
	pmu->clear_msr = INTEL_CLEAR;
	pmu->unmask_order = intel_unmask_order();
}

static void identify_amd(struct pmcs_x86_pmu *pmu)
{
	bool legacy = pmu->kind == PMCS_PMU_AMD_LEGACY;
	u32 counters = legacy ? AMD_LEGACY_COUNTERS : AMD_CORE_COUNTERS;

	if (pmu->kind == PMCS_PMU_AMD_V2) {
		counters = min(counters, cpuid_ebx(0x80000022) & 0xf);
		pmu->status_msr = AMD_STATUS;
		pmu->control_msr = AMD_CONTROL;
		pmu->clear_msr = AMD_CLEAR;
	}
	pmu->usable = BIT(counters) - 1;
	pmu->general_width = AMD_WIDTH;
	pmu->stride = legacy ? 1 : 2;
	pmu->select_msr = legacy ? AMD_LEGACY_SELECT : AMD_CORE_SELECT;
	pmu->counter_msr = legacy ? AMD_LEGACY_COUNTER : AMD_CORE_COUNTER;
	/* The hardware does not mask the entry, but some hypervisors do. */
	pmu->unmask_order = PMCS_UNMASK_ON_ENTRY;
}

void pmcs_pmu_identify(struct pmcs_x86_pmu *pmu)
{
	*pmu = (struct pmcs_x86_pmu){ .kind = pmcs_pmu_kind() };
	if (pmu->kind == PMCS_PMU_INTEL)
		identify_intel(pmu);
	else if (pmu->kind != PMCS_PMU_NONE)
		identify_amd(pmu);
}

/* The kernel keeps a machine-wide bit for each general counter, whichever alias names it. */
struct reservable {
	u32 select;
	u32 counter;
	u32 stride;
	u32 count;
};

static struct reservable reservable_registers(void)
{
	if (boot_cpu_data.x86_vendor == X86_VENDOR_INTEL)
		return (struct reservable){ INTEL_SELECT, INTEL_COUNTER, 1, PMCS_MAX_GENERAL };
	return (struct reservable){ AMD_CORE_SELECT, AMD_CORE_COUNTER, 2, AMD_CORE_COUNTERS };
}

static bool reserve_one(const struct reservable *all, unsigned int i)
{
	if (!reserve_perfctr_nmi(all->counter + i * all->stride))
		return false;
	if (reserve_evntsel_nmi(all->select + i * all->stride))
		return true;
	release_perfctr_nmi(all->counter + i * all->stride);
	return false;
}

static void unreserve_first(const struct reservable *all, unsigned int count)
{
	while (count--) {
		release_evntsel_nmi(all->select + count * all->stride);
		release_perfctr_nmi(all->counter + count * all->stride);
	}
}

enum pmcs_reason pmcs_pmu_reserve(void)
{
	struct reservable all = reservable_registers();
	unsigned int i;

	if (pmcs_pmu_kind() == PMCS_PMU_NONE)
		return PMCS_REASON_NO_PMU;
	/* There perf uses new aliases, for which every reservation succeeds. */
	if (pmcs_pmu_intel_version() >= 6)
		return PMCS_REASON_PERFMON_V6;
	for (i = 0; i < all.count; i++) {
		if (!reserve_one(&all, i)) {
			unreserve_first(&all, i);
			return PMCS_REASON_COUNTERS_BUSY;
		}
	}
	return PMCS_REASON_NONE;
}

void pmcs_pmu_unreserve(void)
{
	struct reservable all = reservable_registers();

	unreserve_first(&all, all.count);
}

void pmcs_pmu_counter(const struct pmcs_x86_pmu *pmu, unsigned int number,
		      struct pmcs_counter *counter)
{
	bool fixed = number >= PMCS_FIRST_FIXED;
	unsigned int index = number % PMCS_FIRST_FIXED;

	counter->mask = GENMASK_ULL((fixed ? pmu->fixed_width : pmu->general_width) - 1, 0);
	counter->status_bit = BIT_ULL(number);
	counter->msr = fixed ? INTEL_FIXED_COUNTER + index : pmu->counter_msr + index * pmu->stride;
	counter->rdpmc_index = fixed ? INTEL_RDPMC_FIXED | index : index;
	counter->half_range = counter->mask >> 1;
	counter->max_period = counter->half_range;
	if (!fixed && pmu->counter_msr == INTEL_COUNTER)
		counter->max_period = min_t(u64, counter->max_period, S32_MAX);
}

/* Returns a negative number if the register faults. */
static int is_enabled(const struct pmcs_x86_pmu *pmu, unsigned int number)
{
	u64 value;

	if (number < PMCS_FIRST_FIXED)
		return rdmsrq_safe(pmcs_pmu_select_msr(pmu, number), &value) ?:
		       !!(value & PMCS_SELECT_ENABLE);
	return rdmsrq_safe(PMCS_MSR_FIXED_CONTROL, &value) ?:
	       !!(value >> PMCS_FIXED_SHIFT(number) & (PMCS_FIXED_KERNEL | PMCS_FIXED_USER));
}

u64 pmcs_pmu_enabled(const struct pmcs_x86_pmu *pmu)
{
	unsigned int number;
	u64 enabled = 0;

	pmcs_for_each_bit(number, pmu->usable)
		if (is_enabled(pmu, number))
			enabled |= BIT_ULL(number);
	return enabled;
}

static bool keeps_writes(const struct pmcs_x86_pmu *pmu, unsigned int number)
{
	struct pmcs_counter counter;
	u64 value;

	pmcs_pmu_counter(pmu, number, &counter);
	if (rdmsrq_safe(counter.msr, &value))
		return false;
	value = (~value & 0xffff) | 0x10000;
	return !wrmsrq_safe(counter.msr, value) && pmcs_counter_read(&counter) == value;
}

static bool global_control_responds(const struct pmcs_x86_pmu *pmu)
{
	u64 value;

	return !rdmsrq_safe(pmu->status_msr, &value) && !wrmsrq_safe(pmu->clear_msr, 0) &&
	       !rdmsrq_safe(pmu->control_msr, &value) && !wrmsrq_safe(pmu->control_msr, value);
}

enum pmcs_reason pmcs_pmu_inspect(struct pmcs_x86_pmu *pmu)
{
	unsigned int number;

	if (!(u32)pmu->usable)
		return PMCS_REASON_NO_PMU;
	if (pmu->control_msr && !global_control_responds(pmu))
		return PMCS_REASON_WRITES_DROPPED;
	pmcs_for_each_bit(number, pmu->usable) {
		int enabled = is_enabled(pmu, number);

		if (enabled > 0)
			pmu->firmware |= BIT_ULL(number);
		else if (enabled < 0 || !keeps_writes(pmu, number))
			return PMCS_REASON_WRITES_DROPPED;
	}
	pmu->usable &= ~pmu->firmware;
	return (u32)pmu->usable ? PMCS_REASON_NONE : PMCS_REASON_FIRMWARE;
}
