// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/interrupt_state.h"

#include <algorithm>
#include <array>

#include "base/os/file.h"
#include "base/os/kernel_features.h"

namespace pmc::source {
namespace {

/// Later CPUs have adaptive PEBS, for which recent kernels give the record's registers as the user's.
bool has_fixed_pebs_records() {
  constexpr auto kDesigns =
      std::to_array<std::string_view>({"nehalem", "westmere", "sandybridge", "ivybridge", "haswell",
                                       "broadwell", "skylake", "silvermont", "goldmont", "goldmont_plus"});
  static const std::string kDesign = os::read_line("/sys/bus/event_source/devices/cpu/caps/pmu_name");
  return std::ranges::count(kDesigns, kDesign) > 0;
}

}  // namespace

InterruptState interrupt_state_from_perf(Encoding::Precision precision) {
  if (precision == Encoding::Precision::pebs && !has_fixed_pebs_records()) return InterruptState::stack;
  // IBS has the interrupt's chain from Linux 5.19, which cannot be tried. This feature came with 6.0.
  if (precision == Encoding::Precision::ibs && !os::kernel_has(os::Feature::lost_counts))
    return InterruptState::nothing;
  return InterruptState::registers;
}

void mark_stack_as_later(Sample& sample) {
  if (!sample.stack) return;
  SampledStack& stack = *sample.stack;
  stack.is_later = true;
  if (sample.mode != Mode::user) return;
  // The thread may have entered the kernel since.
  stack.kernel.clear();
  stack.kernel_cut = stack.kernel_gap = false;
}

}  // namespace pmc::source
