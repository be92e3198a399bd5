// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/deferred_samples.h"

#include <algorithm>
#include <cstring>

namespace pmc::collect {
namespace {

std::size_t common_ending(std::span<const std::byte> a, std::span<const std::byte> b) {
  constexpr std::size_t kStep = 256;
  std::size_t bytes = kStep;
  while (bytes <= std::min(a.size(), b.size()) &&
         std::memcmp(a.last(bytes).data(), b.last(bytes).data(), kStep) == 0)
    bytes += kStep;
  return bytes - kStep;
}

std::shared_ptr<SampledStack> with_slice(const SampledStack& stack, std::span<const std::byte> inner,
                                         std::span<const std::byte> outer) {
  auto copy = std::make_shared<SampledStack>(stack);
  std::vector<std::byte> slice(inner.size() + outer.size());
  std::ranges::copy(outer, std::ranges::copy(inner, slice.begin()).out);
  copy->slice = std::move(slice);
  return copy;
}

/// A slice that has under half in common with the thread's latest whole one takes that one's place.
void share_outer_part(DeferredSample& deferred, std::shared_ptr<const SampledStack>& latest) {
  const std::span<const std::byte> slice = deferred.sample.stack->slice;
  const std::size_t common = latest ? common_ending(slice, latest->slice) : 0;
  if (2 * common <= slice.size()) {
    latest = deferred.sample.stack;
    return;
  }
  deferred.sample.stack = with_slice(*deferred.sample.stack, slice.first(slice.size() - common), {});
  deferred.outer = latest;
  deferred.shared_bytes = common;
  deferred.bytes -= common;
}

}  // namespace

void DeferredSample::restore_slice() {
  if (!outer) return;
  sample.stack = with_slice(*sample.stack, sample.stack->slice, std::span(outer->slice).last(shared_bytes));
  outer.reset();
  bytes += std::exchange(shared_bytes, 0);
}

void DeferredSamples::add(const std::shared_ptr<Image>& image, const Unwinding::Coming& coming,
                          DeferredSample sample) {
  Group& group = groups_.try_emplace(image.get(), Group{image, coming}).first->second;
  if (sample.sample.stack) share_outer_part(sample, group.latest_whole[sample.sample.tid]);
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
