// SPDX-License-Identifier: GPL-2.0-or-later
// What waits.bpf.c shares with the daemon. It follows <pmcsample/wait_step.h>.
#pragma once

struct pmc_bpf_wait_rules {
  struct pmcs_wait_rules rules;
  __u64 slot_mask;
};

/// Among a wait's flags: perf's own fields are of another thread, or of another moment.
#define PMC_BPF_WAIT_IS_LATE (1U << 31)

/// What a sample holds beside those.
struct pmc_bpf_wait {
  struct pmcs_wait wait;
  __u32 tid;
  __u32 pid;
};

/// One CPU's, on cache lines of its own.
struct pmc_bpf_wait_cpu {
  struct pmcs_wait_pace pace;
  __u32 is_due;  ///< `sample` has yet to be written.
  __u64 taken;
  __u64 lost;
  __u64 nanoseconds;  ///< Spent on samples.
  struct pmc_bpf_wait sample;
} __attribute__((aligned(128)));
