// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_losses.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace pmc::source {

void RingLosses::take_sample(unsigned cpu, std::uint16_t event) {
  samples_.try_emplace(cpu, lost_.size()).first->second.at(event) += 1;
}

void RingLosses::take_loss(unsigned cpu, std::uint16_t event, std::uint64_t records) {
  if (!samples_.contains(cpu)) take_sample(cpu, event);
  const std::vector<std::uint64_t> samples = std::move(samples_.extract(cpu).mapped());
  // Each takes its part of what is left, so the parts add up.
  std::uint64_t rest = std::reduce(samples.begin(), samples.end());
  for (std::size_t index = 0; rest > 0; rest -= samples[index++]) {
    const double share = static_cast<double>(samples[index]) / static_cast<double>(rest);
    const auto part = static_cast<std::uint64_t>(std::llround(share * static_cast<double>(records)));
    lost_[index] += part;
    records -= part;
  }
}

void RingLosses::report(Nanos time, std::vector<Record>& records) {
  for (std::size_t event = 0; event + 1 < lost_.size(); ++event) {
    if (const std::uint64_t lost = std::exchange(lost_[event], 0))
      records.emplace_back(Loss{time, static_cast<std::uint16_t>(event), LossReason::ring_full, lost});
  }
}

}  // namespace pmc::source
