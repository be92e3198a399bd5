// SPDX-License-Identifier: GPL-2.0-or-later
// Gives each CPU the PMU that the environment describes.
#include "model.h"

#include "migration/vmstate.h"

#include <sys/prctl.h>

unsigned lab_setting(const char* name) {
  const char* text = getenv(name);
  return text ? strtoul(text, NULL, 10) : 0;
}

static Design read_design(CPUX86State* env) {
  Design design = {
      .amd = IS_AMD_CPU(env),
      .hybrid = lab_setting("LAB_HYBRID"),
      .pebs = lab_setting("LAB_PEBS"),
      .smt = lab_setting("LAB_SMT"),
      .version = lab_setting("LAB_VERSION"),
      .width = lab_setting("LAB_WIDTH"),
      .nmi_delay = lab_setting("LAB_NMI_DELAY"),
      .firmware_counters = lab_setting("LAB_FIRMWARE_COUNTERS"),
      .drops_writes = lab_setting("LAB_DROPS_WRITES"),
      .drops_nmis = lab_setting("LAB_DROPS_NMIS"),
  };
  if (design.amd) {
    design.core = design.version == 2 ? CORE_ZEN4 : CORE_ZEN2;
    design.general = design.version ? 6 : 4;
    design.ibs = design.version >= 1;
  } else if (design.hybrid) {
    bool big = env_archcpu(env)->apic_id % 2 == 0;
    design.core = big ? CORE_GOLDEN_COVE : CORE_GRACEMONT;
    design.general = big ? 8 : 6;
    design.fixed = big ? 4 : 3;
  } else if (design.version) {
    design.core = CORE_SKYLAKE;
    design.general = 4;
    design.fixed = 3;
    design.lbr = design.version >= 4;
  }
  return design;
}

// As some servers' firmware does, count cycles without an interrupt from before the kernel starts.
static void start_firmware_counters(Pmu* pmu) {
  pmu->selects[0] = (pmu->design.amd ? 0x76 : 0x3c) | SELECT_USER | SELECT_KERNEL | SELECT_ENABLE;
  if (pmu->design.fixed) {
    pmu->fixed_control = 0x30;
    pmu->global_control |= global_bit(MAX_GENERAL + 1);
  }
}

static const VMStateDescription saved_state = {
    .name = "lab-pmu",
    .fields =
        (VMStateField[]){
            VMSTATE_BUFFER_POINTER_UNSAFE(pmu_model, CPUX86State, 0, sizeof(Pmu)),
            VMSTATE_BUFFER_UNSAFE(pmu_inline, CPUX86State, 0, sizeof_field(CPUX86State, pmu_inline)),
            VMSTATE_END_OF_LIST(),
        },
};

void pmu_attach(CPUX86State* env) {
  Pmu* pmu = g_new0(Pmu, 1);
  env->pmu_model = pmu;
  pmu->design = read_design(env);
  pmu->global_control = BIT_ULL(pmu->design.general) - 1;
  if (pmu->design.firmware_counters) {
    start_firmware_counters(pmu);
  }
  extended_apic_reset(pmu);
  pmu_decode_controls(pmu);
  pmu_set_budgets(env);
  vmstate_register(NULL, env_archcpu(env)->apic_id, &saved_state, env);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A test runner that is killed leaves no guest behind.
}
