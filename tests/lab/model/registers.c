// SPDX-License-Identifier: GPL-2.0-or-later
// RDMSR, WRMSR and RDPMC, for either vendor.
#include "model.h"

#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "tcg/helper-tcg.h"

#define RDPMC_METRICS BIT(29)
#define RDPMC_FIXED BIT(30)

static void return_value(CPUX86State* env, uint64_t value) {
  env->regs[R_EAX] = (uint32_t)value;
  env->regs[R_EDX] = value >> 32;
}

static bool faults(const Register* reg, bool write, uint64_t value) {
  return reg->kind == MSR_ABSENT ||
         (write && (reg->kind == MSR_READ_ONLY || (value & ~(reg->valid | reg->ignored))));
}

static void store(const Register* reg, uint64_t value) {
  value = (reg->sign_extends ? (uint64_t)(int32_t)value : value) & reg->valid;
  if (reg->kind == MSR_CLEARS) {
    *reg->storage &= ~value;
  } else if (reg->kind == MSR_SETS) {
    *reg->storage |= value;
  } else {
    *reg->storage = value;
  }
}

static void access_register(CPUX86State* env, const Register* reg, bool write, uintptr_t host_pc) {
  Pmu* pmu = pmu_of(env);
  uint64_t value = deposit64(env->regs[R_EAX], 32, 32, env->regs[R_EDX]);
  if (faults(reg, write, value)) {
    raise_exception_err_ra(env, EXCP0D_GPF, 0, host_pc);
  }
  pmu_catch_up(env);
  if (!write) {
    if (reg->before_read) {
      reg->before_read(pmu);
    }
    return_value(env, reg->kind == MSR_CLEARS || reg->kind == MSR_SETS ? 0 : *reg->storage);
  } else if (!pmu->design.drops_writes) {
    store(reg, value);
    if (reg->after_write) {
      reg->after_write(pmu);
    }
    pmu_decode_controls(pmu);
  }
  pmu_set_budgets(env);
}

bool pmu_msr(CPUX86State* env, bool write, uintptr_t host_pc) {
  Pmu* pmu = pmu_of(env);
  uint32_t address = env->regs[R_ECX];
  Register reg = pmu->design.amd ? amd_register(pmu, address) : intel_register(pmu, address);
  pmu->nmi.register_accesses++;
  if (reg.kind != MSR_FOREIGN) {
    access_register(env, &reg, write, host_pc);
  }
  // For any register: INIT clears hflags but not the counters, and a starting CPU writes EFER.
  if (write) {
    pmu_choose_translation(env);
  }
  return reg.kind != MSR_FOREIGN;
}

void helper_pmu_rdpmc(CPUX86State* env) {
  Pmu* pmu = pmu_of(env);
  uint32_t number = env->regs[R_ECX];
  bool fixed = number & RDPMC_FIXED;
  uint32_t index = number & ~RDPMC_FIXED;
  bool allowed = !(env->hflags & HF_CPL_MASK) || (env->cr[4] & CR4_PCE_MASK);
  bool metrics = number == RDPMC_METRICS && pmu->design.core == CORE_GOLDEN_COVE;
  if (!allowed || (!metrics && index >= (fixed ? pmu->design.fixed : pmu->design.general))) {
    raise_exception_err_ra(env, EXCP0D_GPF, 0, GETPC());
  }
  cpu_svm_check_intercept_param(env, SVM_EXIT_RDPMC, 0, GETPC());
  pmu->nmi.register_accesses++;
  pmu_catch_up(env);
  if (metrics) {
    slot_metrics_gather(pmu);
  }
  return_value(env, metrics ? pmu->slot_metrics : pmu->counters[index + (fixed ? MAX_GENERAL : 0)].value);
  pmu_set_budgets(env);
}
