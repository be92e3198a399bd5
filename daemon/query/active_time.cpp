// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/active_time.h"

#include <algorithm>
#include <map>

#include "query/hit.h"

namespace pmc::query {

void ActiveTime::add(const SelectedRun& run, WallTime from, WallTime to, Nanos active) {
  if (active <= 0) return;
  const std::uint64_t timeline = std::uint64_t{run.store} << 32U | run.stored.timeline;
  active_ += active;
  Stretch* last = stretches_.empty() ? nullptr : &stretches_.back();
  if (last != nullptr && last->timeline == timeline && std::abs(from - last->to) < kMillisecond) {
    last->to = to;
  } else {
    stretches_.push_back({from, to, timeline});
  }
}

double ActiveTime::covered(const std::vector<Stretch>& sorted) {
  double sum = 0;
  WallTime reached = INT64_MIN;
  for (const Stretch& stretch : sorted) {
    if (stretch.to <= reached) continue;
    sum += static_cast<double>(stretch.to - std::max(stretch.from, reached));
    reached = stretch.to;
  }
  return sum;
}

double ActiveTime::seconds() const {
  const double seconds = static_cast<double>(active_) / kSecond;
  const auto differs = [&](const Stretch& stretch) { return stretch.timeline != stretches_[0].timeline; };
  if (std::ranges::none_of(stretches_, differs)) return seconds;
  std::vector<Stretch> all = stretches_;
  std::ranges::sort(all, {}, &Stretch::from);
  std::map<std::uint64_t, std::vector<Stretch>> by_timeline;
  for (const Stretch& stretch : all) by_timeline[stretch.timeline].push_back(stretch);
  double apart = 0;
  for (const auto& [timeline, stretches] : by_timeline) apart += covered(stretches);
  return apart > 0 ? seconds * covered(all) / apart : seconds;
}

}  // namespace pmc::query
