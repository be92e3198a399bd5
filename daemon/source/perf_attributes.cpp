// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf_attributes.h"

#include <fmt/core.h>

#include "model/error.h"
#include "os/file.h"
#include "os/perf_event.h"
#include "source/perf_decode.h"
#include "source/perf_ring.h"

namespace pmc::source {
namespace {

/// The kernel's timers raise shorter periods to this, and do not say so.
constexpr std::uint64_t kShortestClockPeriod = 10'000;

bool is_prime(std::uint32_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

std::uint32_t allowed_frequency(std::uint32_t wanted) {
  const std::string limit = os::read_line("/proc/sys/kernel/perf_event_max_sample_rate");
  const std::uint64_t most = limit.empty() ? UINT32_MAX : std::strtoull(limit.c_str(), nullptr, 10);
  if (wanted > most) {
    throw Error(fmt::format("the kernel allows {} samples a second, not {}", most, wanted),
                fmt::format("use -F {}, or raise kernel.perf_event_max_sample_rate", most));
  }
  const std::uint32_t prime = nearest_prime(wanted);
  return prime <= most ? prime : wanted;
}

void set_period(perf_event_attr& attributes, const Settings& settings, const Event& event) {
  if (event.unit == Unit::nanoseconds) {
    const std::uint64_t period =
        event.period != 0 ? event.period : kSecond / allowed_frequency(event.frequency);
    attributes.sample_period = std::max(period, kShortestClockPeriod);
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

}  // namespace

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
  attributes.read_format = kReadFields;
  attributes.inherit = !settings.scope.whole_machine();
  if (!event.sampled) return attributes;

  attributes.disabled = 1;
  attributes.sample_type = kSampleFields | PERF_SAMPLE_CGROUP;
  set_period(attributes, settings, event);
  if (settings.counter_values) {
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.read_format |= PERF_FORMAT_GROUP;
  }
  return attributes;
}

}  // namespace pmc::source
