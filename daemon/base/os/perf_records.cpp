// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/perf_records.h"

#include "base/os/kernel_features.h"

namespace pmc::os {

void ask_for_precision(perf_event_attr& attributes, const Encoding& encoding) {
  constexpr unsigned kNoSkid = 2;
  if (encoding.precision == Encoding::Precision::none) return;
  attributes.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
  // Both have the load's latency in their low half.
  attributes.sample_type |=
      kernel_has(Feature::weight_struct) ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
  if (encoding.precision == Encoding::Precision::pebs) {
    attributes.precise_ip = kNoSkid;
  } else {
    attributes.exclude_user = attributes.exclude_kernel = attributes.exclude_hv = 0;  // IBS refuses them.
  }
}

void ask_for_branches(perf_event_attr& attributes) {
  attributes.sample_type |= PERF_SAMPLE_BRANCH_STACK;
  attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
  if (!attributes.exclude_user) attributes.branch_sample_type |= PERF_SAMPLE_BRANCH_USER;
  if (!attributes.exclude_kernel) attributes.branch_sample_type |= PERF_SAMPLE_BRANCH_KERNEL;
}

Encoding leader_of(const Encoding& encoding) {
  return {.core_type = encoding.core_type,
          .cpus = encoding.cpus,
          .general_counters = encoding.general_counters,
          .perf_type = encoding.perf_type,
          .perf_config = encoding.leader_config};
}

}  // namespace pmc::os
