// SPDX-License-Identifier: GPL-2.0-or-later
// What the running kernel offers beyond Linux 4.18. Each is tried, since enterprise kernels take on newer
// features under an old version number, and containers hide some.
#pragma once

#include <string>
#include <vector>

namespace pmc::os {

enum class Feature {
  lost_counts,      ///< PERF_FORMAT_LOST
  sampled_cgroups,  ///< PERF_SAMPLE_CGROUP
  cgroup_records,   ///< PERF_RECORD_CGROUP
  ksymbol_records,  ///< PERF_RECORD_KSYMBOL
  weight_struct,    ///< PERF_SAMPLE_WEIGHT_STRUCT
  pidfd,            ///< pidfd_open()
  openat2,
};

bool kernel_has(Feature feature);

struct MissingFeature {
  std::string name;    ///< As the kernel's manual has it.
  std::string effect;  ///< What is done without it.
};

std::vector<MissingFeature> missing_kernel_features();

}  // namespace pmc::os
