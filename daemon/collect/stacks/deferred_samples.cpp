// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/deferred_samples.h"

#include <algorithm>

namespace pmc::collect {

void DeferredSamples::add(const std::shared_ptr<Image>& image, const Unwinding::Coming& coming,
                          DeferredSample sample) {
  Group& group = groups_.try_emplace(image.get(), Group{image, coming}).first->second;
  sample.bytes -= group.slices.share(sample.sample);
  group.bytes += sample.bytes;
  bytes_ += sample.bytes;
  group.samples.push_back(std::move(sample));
}

DeferredSamples::Group DeferredSamples::take(Groups::iterator group) {
  bytes_ -= group->second.bytes;
  return std::move(groups_.extract(group).mapped());
}

std::optional<DeferredSamples::Group> DeferredSamples::take_ready(
    const std::function<std::optional<Unwinding::Coming>(const std::shared_ptr<Image>&)>& coming) {
  for (auto group = groups_.begin(); group != groups_.end(); ++group) {
    const std::optional<Unwinding::Coming> news = coming(group->second.image);
    if (!news) return take(group);
    group->second.coming = *news;
  }
  return std::nullopt;
}

DeferredSamples::Group DeferredSamples::take_largest() {
  std::map<std::uint32_t, std::size_t> by_user;
  for (const auto& [image, group] : groups_) by_user[group.coming.user] += group.bytes;
  return take(std::ranges::max_element(groups_, {}, [&](const auto& entry) {
    return std::pair(by_user[entry.second.coming.user], entry.second.bytes);
  }));
}

Nanos DeferredSamples::newest_wait() const {
  Nanos newest = 0;
  for (const auto& [image, group] : groups_) newest = std::max(newest, group.coming.since);
  return newest;
}

}  // namespace pmc::collect
