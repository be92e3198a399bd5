// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cpu.h>
#include <linux/smp.h>
#include <asm/tsc.h>

#include "arch.h"
#include "pmu.h"

/* Event, unit mask, edge, invert and counter mask; AMD has four more event bits. */
#define INTEL_SELECT_MASK 0xff84ffffULL
#define AMD_SELECT_MASK 0xfff84ffffULL

#define MODEL_ARROW_LAKE_H 0xc5
#define CORE_ID_CRESTMONT 0x20000002

struct survey {
	bool reserved;
	enum pmcs_core_type core_type;
	struct pmcs_x86_pmu pmu;
};

u64 pmcs_arch_select_mask(void)
{
	return boot_cpu_data.x86_vendor == X86_VENDOR_INTEL ? INTEL_SELECT_MASK : AMD_SELECT_MASK;
}

u32 pmcs_arch_cycles_khz(void)
{
	return tsc_khz;
}

enum pmcs_core_type pmcs_arch_core_type(void)
{
	u32 core_id;

	if (!boot_cpu_has(X86_FEATURE_HYBRID_CPU))
		return PMCS_CORE_MAIN;
	core_id = cpuid_eax(0x1a);
	if (boot_cpu_data.x86_model == MODEL_ARROW_LAKE_H && core_id == CORE_ID_CRESTMONT)
		return PMCS_CORE_LOW_POWER;
	return core_id >> 24 == PMCS_INTEL_ATOM_CORE ? PMCS_CORE_EFFICIENT : PMCS_CORE_MAIN;
}

static void survey_this_cpu(void *data)
{
	struct survey *survey = data;

	survey->core_type = pmcs_arch_core_type();
	pmcs_pmu_identify(&survey->pmu);
	/* While perf may be using them, an enabled counter says nothing about firmware. */
	if (survey->reserved)
		pmcs_pmu_inspect(&survey->pmu);
}

static void tally_cpu(struct pmcs_core_caps *core, unsigned int id, const struct pmcs_x86_pmu *pmu)
{
	if (!core->cpus++) {
		core->first_cpu = id;
		core->general_mask = U32_MAX;
		core->fixed_mask = U32_MAX;
		core->general_width = pmu->general_width;
		core->fixed_width = pmu->fixed_width;
	}
	core->general_mask &= lower_32_bits(pmu->usable);
	core->fixed_mask &= upper_32_bits(pmu->usable);
	core->firmware_general_mask |= lower_32_bits(pmu->firmware);
	core->firmware_fixed_mask |= upper_32_bits(pmu->firmware);
}

void pmcs_arch_describe(struct pmcs_caps *caps)
{
	struct survey survey = { .reserved = pmcs_pmu_reserve() == PMCS_REASON_NONE };
	unsigned int id;

	caps->tsc_khz = pmcs_arch_cycles_khz();
	caps->pmu = pmcs_pmu_kind();
	caps->pmu_version = pmcs_pmu_intel_version();
	if (boot_cpu_has(X86_FEATURE_HYBRID_CPU))
		caps->flags |= PMCS_CAP_HYBRID;
	cpus_read_lock();
	for_each_online_cpu(id) {
		smp_call_function_single(id, survey_this_cpu, &survey, true);
		tally_cpu(&caps->cores[survey.core_type], id, &survey.pmu);
	}
	cpus_read_unlock();
	if (survey.reserved)
		pmcs_pmu_unreserve();
}

bool pmcs_arch_firmware_counts(void)
{
	struct pmcs_caps caps = {};
	unsigned int type;

	pmcs_arch_describe(&caps);
	for (type = 0; type < PMCS_MAX_CORE_TYPES; type++)
		if (caps.cores[type].firmware_general_mask || caps.cores[type].firmware_fixed_mask)
			return true;
	return false;
}
