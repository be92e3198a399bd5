// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/pending_losses.h"

#include <algorithm>

namespace pmc::store {
namespace {

constexpr std::size_t kMostPendingMarkers = 1000;
constexpr std::size_t kMostPendingGaps = 100;
constexpr std::size_t kMostPendingNames = 10'000;

EventCounters& counters_of(std::vector<EventSpan>& spans, const EventKind& kind) {
  const auto found = std::ranges::find(spans, kind, &EventSpan::kind);
  return found != spans.end() ? found->counters : spans.emplace_back(EventSpan{kind}).counters;
}

}  // namespace

std::uint64_t PendingLosses::add(const Window& dropped, const std::string& reason) {
  std::vector<std::uint64_t> samples(dropped.events.size());
  for (const Count& count : dropped.counts) {
    if (count.key.event < samples.size()) samples[count.key.event] += count.samples;
  }
  std::uint64_t all = 0;
  for (std::size_t event = 0; event < samples.size(); ++event) {
    EventCounters& counters = counters_of(pending_.events, dropped.events[event].kind);
    counters += dropped.events[event].counters;
    counters.lost_to(LossReason::store_failed) += samples[event];
    all += samples[event];
  }

  pending_.counters += dropped.counters;
  add_markers(dropped.markers);
  for (const Function& late : dropped.late_names) {
    if (late.module >= dropped.modules.size() || pending_.late_names.size() == kMostPendingNames) break;
    pending_.late_names.emplace_back(late).module = static_cast<std::uint32_t>(pending_.modules.size());
    pending_.modules.push_back(dropped.modules[late.module]);
  }

  pending_.from = dropped.from + dropped.duration;
  Gap* last = any() ? &pending_.gaps.back() : nullptr;
  if (last != nullptr && std::abs(last->from + last->duration - dropped.from) < kSecond) {
    last->duration = pending_.from - last->from;
  } else if (pending_.gaps.size() < kMostPendingGaps) {
    pending_.gaps.push_back({dropped.from, dropped.duration, reason});
  }
  return all;
}

void PendingLosses::add_markers(const std::vector<Marker>& markers) {
  for (const Marker& marker : markers) {
    if (pending_.markers.size() < kMostPendingMarkers) {
      pending_.markers.push_back(marker);
    } else {
      ++pending_.counters.markers_dropped;
    }
  }
}

}  // namespace pmc::store
