// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/carried_waits.h"

#include <bit>

namespace pmc::waits {

CarriedWaits::Kind CarriedWaits::kind_of(const EndedWait& ended) {
  const pmcs_wait& wait = ended.wait;
  return {ended.sample.tid, wait.ready == wait.since, std::bit_width(wait.until - wait.since) / 2};
}

EndedWait CarriedWaits::as_one_wait(const Sum& sum, EndedWait like, Nanos now) {
  pmcs_wait& wait = like.wait;
  wait.threshold = like.sample.weight = sum.last.sample.weight;
  wait.until = now;
  wait.since = now - wait.threshold;
  wait.ready = now - sum.ready;
  like.is_carried = true;
  return like;
}

void CarriedWaits::carry(const EndedWait& ended) {
  const pmcs_wait& wait = ended.wait;
  Sum& sum = sums_.try_emplace(kind_of(ended), Sum{static_cast<Nanos>(wait.until)}).first->second;
  const double ready =
      static_cast<double>(wait.until - wait.ready) / static_cast<double>(wait.until - wait.since);
  sum.ready += static_cast<std::uint64_t>(ready * static_cast<double>(ended.sample.weight));
  const std::uint64_t before = sum.last.sample.weight;
  sum.last = ended;
  sum.last.sample.weight += before;
}

void CarriedWaits::settle(const EndedWait& ended, std::vector<EndedWait>& waits) {
  constexpr std::size_t kMostLatest = 256;
  if (latest_.size() < kMostLatest || latest_.contains(kind_of(ended))) latest_[kind_of(ended)] = ended;
  const auto sum = sums_.extract(kind_of(ended));
  if (!sum) return;
  waits.push_back(as_one_wait(sum.mapped(), ended, static_cast<Nanos>(ended.wait.until)));
}

EndedWait CarriedWaits::give_up(const Kind& kind, const Sum& sum, Nanos now) {
  const auto latest = latest_.find(kind);
  EndedWait like = sum.last;
  if (latest != latest_.end()) like.sample = latest->second.sample;
  return as_one_wait(sum, std::move(like), now);
}

void CarriedWaits::give_up_thread(std::uint32_t tid, Nanos now, std::vector<EndedWait>& waits) {
  for (auto at = sums_.lower_bound({tid, false, 0}); at != sums_.end() && std::get<0>(at->first) == tid;
       at = sums_.erase(at))
    waits.push_back(give_up(at->first, at->second, now));
  latest_.erase(latest_.lower_bound({tid, false, 0}), latest_.lower_bound({tid + 1, false, 0}));
}

void CarriedWaits::give_up_older(Nanos limit, Nanos now, std::vector<EndedWait>& waits) {
  std::erase_if(sums_, [&](const auto& entry) {
    const Sum& sum = entry.second;
    if (sum.began < limit) waits.push_back(give_up(entry.first, sum, now));
    return sum.began < limit;
  });
  std::erase_if(latest_, [&](const auto& entry) {
    return std::cmp_less(entry.second.wait.until, limit) && !sums_.contains(entry.first);
  });
}

}  // namespace pmc::waits
