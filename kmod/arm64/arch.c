// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's driver owns the PMU and its interrupt, so there is little to find out.
 * All cores are of one type here: the architecture's event numbers mean the same on
 * each, and perf hands a raw event to the PMU of the CPU that it is bound to.
 */
#include <linux/bitfield.h>
#include <linux/cpumask.h>
#include <asm/arch_timer.h>
#include <asm/cpufeature.h>

#include "arch.h"

#define EVENT_NUMBER_MASK 0xffffULL
/* ID_AA64DFR0_EL1.PMUVer, and its value for a PMU of the vendor's own design. */
#define PMU_VERSION GENMASK_ULL(11, 8)
#define PMU_VERSION_OTHER 0xf

u64 pmcs_arch_select_mask(void)
{
	return EVENT_NUMBER_MASK;
}

u32 pmcs_arch_cycles_khz(void)
{
	return arch_timer_get_cntfrq() / 1000;
}

enum pmcs_core_type pmcs_arch_core_type(void)
{
	return PMCS_CORE_MAIN;
}

void pmcs_arch_describe(struct pmcs_caps *caps)
{
	u32 version = FIELD_GET(PMU_VERSION, read_sysreg(id_aa64dfr0_el1));

	caps->tsc_khz = pmcs_arch_cycles_khz();
	if (version && version != PMU_VERSION_OTHER) {
		caps->pmu = PMCS_PMU_ARM_V3;
		caps->pmu_version = version;
	}
	if (!system_uses_irq_prio_masking())
		caps->flags |= PMCS_CAP_MASKABLE;
	caps->cores[PMCS_CORE_MAIN].cpus = num_online_cpus();
	caps->cores[PMCS_CORE_MAIN].first_cpu = cpumask_first(cpu_online_mask);
}

bool pmcs_arch_firmware_counts(void)
{
	return false;
}
