// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/pending_losses.h"

#include <algorithm>

namespace pmc::store {
namespace {

constexpr std::size_t kMostOwedMarkers = 1000;
constexpr std::size_t kMostOwedGaps = 100;

EventSpan& owed_span(std::vector<EventSpan>& spans, const EventSpan& like) {
  const auto found = std::ranges::find(spans, like.name, &EventSpan::name);
  if (found != spans.end()) return *found;
  spans.push_back({like.name, like.meaning, like.unit, like.period, like.frequency, like.precise});
  return spans.back();
}

}  // namespace

std::uint64_t PendingLosses::add(const Window& dropped, const std::string& reason) {
  std::vector<std::uint64_t> samples(dropped.events.size());
  for (const Count& count : dropped.counts) {
    if (count.key.event < samples.size()) samples[count.key.event] += count.samples;
  }
  std::uint64_t all = 0;
  for (std::size_t event = 0; event < samples.size(); ++event) {
    Losses& lost = owed_span(owed_.events, dropped.events[event]).lost;
    for (std::size_t why = 0; why < kLossReasons; ++why) lost[why] += dropped.events[event].lost[why];
    lost[static_cast<std::size_t>(LossReason::store_failed)] += samples[event];
    all += samples[event];
  }

  owed_.markers_dropped += dropped.markers_dropped;
  add_markers(dropped.markers);

  owed_.from = dropped.from + dropped.duration;
  Gap* last = any() ? &owed_.gaps.back() : nullptr;
  if (last != nullptr && std::abs(last->from + last->duration - dropped.from) < kSecond) {
    last->duration = owed_.from - last->from;
  } else if (owed_.gaps.size() < kMostOwedGaps) {
    owed_.gaps.push_back({dropped.from, dropped.duration, reason});
  }
  return all;
}

void PendingLosses::add_markers(const std::vector<Marker>& markers) {
  for (const Marker& marker : markers) {
    if (owed_.markers.size() < kMostOwedMarkers) {
      owed_.markers.push_back(marker);
    } else {
      ++owed_.markers_dropped;
    }
  }
}

}  // namespace pmc::store
