// SPDX-License-Identifier: GPL-2.0-or-later
// What waits.bpf.c shares with the daemon. It follows <pmcsample/wait_step.h>.
#pragma once

struct pmc_bpf_wait_rules {
  struct pmcs_wait_rules rules;
  __u64 slot_mask;
};

/// One CPU's, on cache lines of its own.
struct pmc_bpf_wait_cpu {
  struct pmcs_wait_pace pace;
  __u64 is_due;  ///< The thread that is coming onto the CPU is to be sampled for `wait`.
  __u64 taken;
  __u64 lost;
  __u64 nanoseconds;  ///< Spent on samples.
  struct pmcs_wait wait;
} __attribute__((aligned(128)));
