// SPDX-License-Identifier: GPL-2.0-or-later
/* Hypervisors may show a PMU that never interrupts, so we try one overflow first. */
#include <asm/nmi.h>

#include "pmu.h"
#include "probe.h"

#define HANDLER_NAME "pmcsample-probe"
#define INTEL_CYCLES 0x3c
#define AMD_CYCLES 0x76
#define PROBE_PERIOD 20000
/* Turns, not a time: a preempted vCPU counts no cycles. */
#define PROBE_SPINS 4000000

struct trial {
	struct pmcs_counter counter;
	bool interrupted;
};

/* Set only while the counter is loaded, and only on the CPU that tries it. */
static DEFINE_PER_CPU(struct trial *, running_trial);

static int trial_interrupt(unsigned int type, struct pt_regs *regs)
{
	struct trial *trial = this_cpu_read(running_trial);

	if (!trial || trial->interrupted ||
	    !pmcs_counter_overflowed(&trial->counter, pmcs_counter_read(&trial->counter)))
		return NMI_DONE;
	WRITE_ONCE(trial->interrupted, true);
	return NMI_HANDLED;
}

static void await_interrupt(const struct trial *trial)
{
	unsigned int spins;

	for (spins = 0; spins < PROBE_SPINS && !READ_ONCE(trial->interrupted); spins++)
		barrier();
}

static bool run_trial(const struct pmcs_x86_pmu *pmu)
{
	unsigned int number = __ffs64(pmu->usable);
	u32 select_msr = pmcs_pmu_select_msr(pmu, number);
	u64 select = pmu->kind == PMCS_PMU_INTEL ? INTEL_CYCLES : AMD_CYCLES;
	struct trial trial = {};
	u64 control = 0;

	pmcs_pmu_counter(pmu, number, &trial.counter);
	if (pmu->control_msr) {
		rdmsrq_safe(pmu->control_msr, &control);
		wrmsrq_safe(pmu->clear_msr, trial.counter.status_bit);
		wrmsrq_safe(pmu->control_msr, control | trial.counter.status_bit);
	}
	wrmsrq_safe(trial.counter.msr, -PROBE_PERIOD & trial.counter.mask);
	this_cpu_write(running_trial, &trial);
	pmcs_pmu_unmask();
	wrmsrq_safe(select_msr,
		    select | PMCS_SELECT_KERNEL | PMCS_SELECT_INTERRUPT | PMCS_SELECT_ENABLE);
	await_interrupt(&trial);
	wrmsrq_safe(select_msr, 0);
	this_cpu_write(running_trial, NULL);
	if (pmu->control_msr) {
		wrmsrq_safe(pmu->clear_msr, trial.counter.status_bit);
		wrmsrq_safe(pmu->control_msr, control);
	}
	pmcs_pmu_unmask();
	return trial.interrupted;
}

enum pmcs_reason pmcs_probe_overflow(void)
{
	enum pmcs_reason reason;
	struct pmcs_x86_pmu pmu;

	if (register_nmi_handler(NMI_LOCAL, trial_interrupt, 0, HANDLER_NAME))
		return PMCS_REASON_NO_OVERFLOW;
	preempt_disable();
	pmcs_pmu_identify(&pmu);
	reason = pmcs_pmu_inspect(&pmu);
	if (!reason && !run_trial(&pmu))
		reason = PMCS_REASON_NO_OVERFLOW;
	preempt_enable();
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
	return reason;
}
