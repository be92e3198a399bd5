// SPDX-License-Identifier: GPL-2.0-or-later
// CPUID: the PMU's leaves, and the calls of lab_calls.h.
#include "model.h"

#include "lab_calls.h"

static uint32_t serve_call(CPUX86State* env, enum LabCall call, uint64_t first, uint64_t second) {
  CPUState* cpu = env_cpu(env);
  switch (call) {
    case LAB_BOOTED:
      channel_booted();
      break;
    case LAB_WAIT:
      return channel_wait();
    case LAB_RECEIVE:
      channel_receive(cpu, first, second);
      break;
    case LAB_SEND:
      channel_send(cpu, first, second);
      break;
    case LAB_NMI_COST: {
      struct LabNmiCost cost = nmi_cost_take();
      return cpu_memory_rw_debug(cpu, first, &cost, sizeof cost, true) == 0;
    }
    case LAB_FOREIGN_NMI:
      pmu_raise_nmi(env);
      break;
    case LAB_SKIP:
      *budget_of(env, context_of(env->hflags)) -= first;
      pmu_catch_up(env);
      pmu_set_budgets(env);
      break;
    case LAB_FORGET:
      pmu_forget(env);
      break;
    case LAB_CALL_END:
      break;
  }
  return 1;
}

void pmu_cpuid(CPUX86State* env, uint32_t* eax, uint32_t* ebx, uint32_t* ecx, uint32_t* edx) {
  const Design* design = &pmu_of(env)->design;
  uint32_t leaf = env->regs[R_EAX];
  uint32_t result[] = {[R_EAX] = *eax, [R_EBX] = *ebx, [R_ECX] = *ecx, [R_EDX] = *edx};
  if (leaf >= LAB_BOOTED && leaf < LAB_CALL_END) {
    result[R_EAX] = serve_call(env, leaf, env->regs[R_EDI], env->regs[R_ESI]);
  } else if (design->amd) {
    amd_cpuid(design, leaf, result);
  } else {
    intel_cpuid(design, leaf, env->regs[R_ECX], result);
  }
  *eax = result[R_EAX];
  *ebx = result[R_EBX];
  *ecx = result[R_ECX];
  *edx = result[R_EDX];
}
