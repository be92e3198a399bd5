// SPDX-License-Identifier: GPL-2.0-or-later
// What the BPF program writes for a sample.
#pragma once

#include <pmcsample/runtimes.h>

/// The frames follow it.
struct pmc_bpf_output {
  __u64 nanoseconds;  ///< That the walk took.
  struct pmcs_runtime_frames list;
};
