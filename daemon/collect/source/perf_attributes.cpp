// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_attributes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/kernel_features.h"
#include "base/os/perf_event.h"
#include "base/os/perf_records.h"
#include "base/text/fields.h"
#include "code/unwind/machine.h"
#include "code/unwind/walk.h"
#include "collect/source/interrupt_state.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_ring.h"
#include "events/names.h"

namespace pmc::source {
namespace {

constexpr std::uint32_t kRoomForBranches = 64 * sizeof(perf_branch_entry);

bool is_prime(std::uint32_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

/// The limit may have fallen since check_frequencies(), and a CPU or thread that comes later must still open.
std::uint32_t allowed_frequency(std::uint32_t wanted) {
  return std::min(nearest_prime(wanted), os::highest_sample_rate());
}

void set_period(perf_event_attr& attributes, const Settings& settings, const Event& event) {
  if (event.unit == Unit::nanoseconds) {
    const std::uint64_t period =
        event.period != 0 ? event.period : kSecond / allowed_frequency(event.frequency);
    attributes.sample_period = std::max(period, events::kShortestClockPeriod);
  } else if (event.period != 0) {
    // Not with PERF_SAMPLE_PERIOD, which makes a software event ignore its period.
    attributes.sample_period = event.period;
  } else {
    attributes.freq = 1;
    attributes.sample_freq = allowed_frequency(event.frequency);
    attributes.sample_type |= PERF_SAMPLE_PERIOD;
    // While a period adapts, the one in a sample may be the next one. The count is never wrong,
    // but older kernels do not give it for inherited events.
    if (settings.scope.whole_machine()) attributes.sample_type |= PERF_SAMPLE_READ;
  }
}

void set_stacks(perf_event_attr& attributes, const StackSettings& stacks, Encoding::Precision precision) {
  const InterruptState state = interrupt_state_from_perf(precision);
  if (stacks.mode == StackSettings::Mode::none || state == InterruptState::nothing) return;
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  // For a precise sample, only the kernel's frames tell in which mode its interrupt came.
  attributes.exclude_callchain_kernel = attributes.exclude_kernel && precision == Encoding::Precision::none;
  attributes.sample_max_stack = static_cast<std::uint16_t>(std::min(stacks.depth, deepest_call_chain()));
  if (stacks.mode != StackSettings::Mode::unwind) {
    if (state != InterruptState::registers) return;
    attributes.sample_regs_user = unwind::perf_link_mask();
    attributes.sample_type |= PERF_SAMPLE_REGS_USER;
    if (unwind::kThisMachine.is_arm64()) return;
    // A function without a frame record has its caller at the stack's top.
    attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = sizeof(pmcs_user_top::words);
    return;
  }
  // A record has under 64 KiB, and the kernel shortens the copy to fit only if it is the last field.
  const std::uint32_t room = UINT16_MAX - 512 - 8 * (attributes.sample_max_stack + 8U) -
                             (attributes.branch_sample_type != 0 ? kRoomForBranches : 0);
  // The user chain stays, since only it follows Go from one stack to another.
  attributes.sample_type |= PERF_SAMPLE_STACK_USER;
  attributes.sample_stack_user = std::min(stacks.bytes.value_or(room), room) & ~7U;
  if (state != InterruptState::registers) return;
  attributes.sample_type |= PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = unwind::perf_register_mask();
}

}  // namespace

std::uint32_t deepest_call_chain() {
  const std::string depth = os::read_line("/proc/sys/kernel/perf_event_max_stack");
  return text::as_number<std::uint32_t>(depth).value_or(PERF_MAX_STACK_DEPTH);
}

void check_frequencies(const std::vector<Event>& events) {
  const std::uint32_t most = os::highest_sample_rate();
  for (const Event& event : events) {
    if (event.default_frequency || event.frequency <= most) continue;
    throw Error(fmt::format("the kernel allows {} samples a second, not {}", most, event.frequency),
                fmt::format("use -F {}, or raise kernel.perf_event_max_sample_rate",
                            os::unthrottled_frequency(most)));
  }
}

std::uint32_t nearest_prime(std::uint32_t frequency) {
  for (std::uint32_t step = 0; step < frequency; ++step) {
    if (is_prime(frequency - step)) return frequency - step;
    if (is_prime(frequency + step)) return frequency + step;
  }
  return frequency;
}

perf_event_attr sampling_attributes(const Settings& settings, const Event& event, const Encoding& encoding) {
  perf_event_attr attributes = os::perf_attributes(event, encoding);
  use_monotonic_clock(attributes);
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  if (os::kernel_has(os::Feature::lost_counts)) attributes.read_format |= PERF_FORMAT_LOST;
  attributes.inherit = !settings.scope.whole_machine();
  if (!event.sampled) return attributes;

  attributes.disabled = 1;
  attributes.exclude_idle = !settings.idle_wanted && event.unit == Unit::nanoseconds;  // Few PMUs can.
  attributes.sample_type = kSampleFields;
  if (os::kernel_has(os::Feature::sampled_cgroups)) attributes.sample_type |= PERF_SAMPLE_CGROUP;
  set_period(attributes, settings, event);
  if (event.branches) os::ask_for_branches(attributes);
  os::ask_for_precision(attributes, encoding);
  set_stacks(attributes, settings.stacks, encoding.precision);
  if (settings.counter_values) {
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.read_format |= PERF_FORMAT_GROUP;
  }
  return attributes;
}

}  // namespace pmc::source
