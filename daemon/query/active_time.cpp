// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/active_time.h"

#include <algorithm>
#include <map>

namespace pmc::query {

void ActiveTime::add(std::size_t store, WallTime from, WallTime to, Nanos active) {
  if (active <= 0) return;
  active_ += active;
  Stretch* last = stretches_.empty() ? nullptr : &stretches_.back();
  if (last != nullptr && last->store == store && std::abs(from - last->to) < kMillisecond) {
    last->to = to;
  } else {
    stretches_.push_back({from, to, store});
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
  if (stretches_.empty() || stretches_.front().store == stretches_.back().store) return seconds;
  std::vector<Stretch> all = stretches_;
  std::ranges::sort(all, {}, &Stretch::from);
  std::map<std::size_t, std::vector<Stretch>> by_store;
  for (const Stretch& stretch : all) by_store[stretch.store].push_back(stretch);
  double apart = 0;
  for (const auto& [store, stretches] : by_store) apart += covered(stretches);
  return apart > 0 ? seconds * covered(all) / apart : seconds;
}

}  // namespace pmc::query
