// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/calibration.h"

#include <alloca.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/perf_event.h"
#include "base/os/quiet_thread.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_ring.h"
#include "events/affinity.h"

namespace pmc::source {
namespace {

constexpr InterruptCost kUsualCost{.each = 5000, .per_byte = 0.1};
/// In nanoseconds or in cycles.
constexpr std::uint64_t kTrialPeriod = 500'000;
constexpr std::size_t kTrialSamples = 15;
constexpr Nanos kLongestTrial = 100 * kMillisecond;
constexpr std::size_t kTrialRingBytes = 128U << 10U;

struct Trial {
  double time = 0;
  double copied_bytes = 0;
};

/// Nothing if too few samples came.
[[gnu::noinline]] std::optional<Trial> spin(PerfRings& ring, const perf_event_attr& attributes,
                                            std::size_t stack_bytes) {
  void* filler = alloca(stack_bytes + 1);
  explicit_bzero(filler, stack_bytes + 1);
  std::vector<Nanos> gaps;
  Trial trial;
  const Nanos deadline = os::monotonic_now() + kLongestTrial;
  for (Nanos now = os::monotonic_now(); gaps.size() < kTrialSamples && now < deadline;) {
    // A sample's own time tells its gap from those of other interrupts.
    std::array<Nanos, 256> readings{};
    for (Nanos& reading : readings) reading = now = os::monotonic_now();
    ring.drain([&](unsigned /*cpu*/, const perf_event_header& header, ByteSpan body) {
      if (header.type != PERF_RECORD_SAMPLE) return;
      const auto sample =
          decode_perf_sample(header, ByteCursor(body.subspan(sizeof(std::uint64_t))), attributes);
      const auto* after = std::ranges::lower_bound(readings, sample ? sample->time : 0);
      if (after == readings.begin() || after == readings.end()) return;
      gaps.push_back(after[0] - after[-1]);
      if (sample->stack) trial.copied_bytes = static_cast<double>(sample->stack->slice.size());
    });
  }
  if (gaps.size() < kTrialSamples) return std::nullopt;
  std::ranges::sort(gaps);
  trial.time = static_cast<double>(gaps[gaps.size() / 2]);
  return trial;
}

InterruptCost try_on_this_cpu(const StackSettings& stacks, bool by_counter) {
  const int cpu = sched_getcpu();
  const events::ScopedAffinity pinned({static_cast<unsigned>(cpu)});

  // Any user who may sample at all may sample user mode.
  const Event event{
      .unit = by_counter ? Unit::count : Unit::nanoseconds, .kernel = false, .period = kTrialPeriod};
  const Encoding encoding =
      by_counter ? Encoding{.perf_type = PERF_TYPE_HARDWARE, .perf_config = PERF_COUNT_HW_CPU_CYCLES}
                 : Encoding{.perf_type = PERF_TYPE_SOFTWARE, .perf_config = PERF_COUNT_SW_CPU_CLOCK};
  const perf_event_attr attributes = sampling_attributes({.stacks = stacks}, event, encoding);
  const os::Fd trial_event = os::open_perf_event(attributes, 0, cpu);
  if (!trial_event) return kUsualCost;
  PerfRings ring(kTrialRingBytes, false);
  ring.connect(trial_event.get(), static_cast<unsigned>(cpu));
  ioctl(trial_event.get(), PERF_EVENT_IOC_ENABLE, 0);

  const std::optional<Trial> shallow = spin(ring, attributes, 0);
  if (!shallow) return kUsualCost;
  const std::optional<Trial> deep = stacks.mode == StackSettings::Mode::unwind
                                        ? spin(ring, attributes, attributes.sample_stack_user)
                                        : std::nullopt;
  if (!deep || deep->copied_bytes <= shallow->copied_bytes) return {shallow->time};
  const double per_byte =
      std::clamp((deep->time - shallow->time) / (deep->copied_bytes - shallow->copied_bytes), 0.0,
                 shallow->time / (1 + shallow->copied_bytes));
  return {shallow->time - per_byte * shallow->copied_bytes, per_byte};
}

}  // namespace

InterruptCost calibrate_interrupts(const StackSettings& stacks, bool by_counter) {
  InterruptCost cost = kUsualCost;
  try {
    // A thread of its own can be tied to one CPU.
    os::quiet_thread("pmc-calibrate", [&] {
      try {
        cost = try_on_this_cpu(stacks, by_counter);
      } catch (const Error&) {
        cost = kUsualCost;  // The other rings have taken all the memory that may be locked.
      }
    }).join();
  } catch (const std::system_error&) {
    return kUsualCost;
  }
  return cost;
}

}  // namespace pmc::source
