// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/pending_losses.h"

#include <algorithm>
#include <map>

#include "base/model/slots.h"

namespace pmc::store {
namespace {

constexpr std::size_t kMostPendingMarkers = 1000;
constexpr std::size_t kMostPendingGaps = 100;
constexpr std::size_t kMostPendingNameBytes = 4U << 20U;
constexpr std::size_t kMostPendingModules = 4096;
constexpr std::size_t kMostPendingFrames = 100'000;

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
    if (!is_turn_clock(dropped.events[event].kind.name)) all += samples[event];
  }

  pending_.counters += dropped.counters;
  add_markers(dropped.markers);
  add_late_code(dropped);

  pending_.from = dropped.from + dropped.duration;
  Gap* last = any() ? &pending_.gaps.back() : nullptr;
  const bool room = pending_.gaps.size() < kMostPendingGaps;
  if (last != nullptr && std::abs(last->from + last->duration - dropped.from) < kSecond &&
      (last->reason == reason || !room)) {
    last->duration = pending_.from - last->from;
  } else if (room) {
    pending_.gaps.push_back({dropped.from, dropped.duration, reason});
  }
  return all;
}

void PendingLosses::add_late_code(const Window& dropped) {
  // From the indices of `dropped` to ours.
  std::map<std::uint32_t, std::uint32_t> modules;
  std::map<std::uint32_t, std::uint32_t> functions;
  const auto module = [&](std::uint32_t index) {
    const auto [place, added] = modules.try_emplace(index, pending_.modules.size());
    if (added) pending_.modules.push_back(dropped.modules[index]);
    return place->second;
  };
  const auto copy = [&](Function function) {
    function.module = module(function.module);
    pending_name_bytes_ += sizeof function + function.name.size();
    return function;
  };
  const auto fits = [&](const Function& function) {
    return function.module < dropped.modules.size() && pending_name_bytes_ < kMostPendingNameBytes &&
           pending_.modules.size() < kMostPendingModules;
  };
  for (const Function& late : dropped.late_names) {
    if (fits(late)) pending_.late_names.push_back(copy(late));
  }
  for (const auto& [pending, frame] : dropped.late_frames) {
    if (pending >= dropped.modules.size() || frame.function >= dropped.functions.size() ||
        !fits(dropped.functions[frame.function]) || pending_.late_frames.size() == kMostPendingFrames) {
      continue;
    }
    const auto [place, added] = functions.try_emplace(frame.function, pending_.functions.size());
    if (added) pending_.functions.push_back(copy(dropped.functions[frame.function]));
    pending_.late_frames.push_back({module(pending), {place->second, frame.offset}});
  }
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
