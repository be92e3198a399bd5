// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/contents.h"

#include <algorithm>

namespace pmc::store {
namespace {

constexpr const char* kLostRunNote = "The description of this run is damaged.";

void add_event_stats(std::vector<EventStats>& events, const EventStats& part) {
  const auto sum = std::ranges::find(events, part.event, &EventStats::event);
  if (sum == events.end()) {
    events.push_back(part);
    return;
  }
  sum->active += part.active;
  sum->counters += part.counters;
}

/// A gap that goes on through many windows stays one gap.
void add_gap(std::vector<Gap>& gaps, const Gap& part) {
  constexpr Nanos kSeam = 10 * kMillisecond;
  if (!gaps.empty() && gaps.back().reason == part.reason &&
      std::abs(gaps.back().from + gaps.back().duration - part.from) < kSeam) {
    gaps.back().duration += part.duration;
  } else {
    gaps.push_back(part);
  }
}

}  // namespace

StoredRun lost_run(RunId id, WallTime started) {
  return {.id = id, .run = {.started = started, .host = "[damaged]", .notes = {kLostRunNote}}};
}

bool is_lost(const Run& run) {
  return run.notes.size() == 1 && run.notes[0] == kLostRunNote;
}

void add_stats(WindowStats& sum, const WindowStats& part) {
  sum.duration += part.duration;
  sum.windows += part.windows;
  sum.markers += part.markers;
  sum.counters += part.counters;
  for (const EventStats& event : part.events) add_event_stats(sum.events, event);
  for (const CpuTime& time : part.cpu_times) add_cpu_time(sum.cpu_times, time);
  for (const Gap& gap : part.gaps) add_gap(sum.gaps, gap);
  add_notes(sum.notes, part.notes);
}

void add_summary(Summary& sum, const Summary& part) {
  add_stats(sum.stats, part.stats);
  const auto added = sum.groups.insert(sum.groups.end(), part.groups.begin(), part.groups.end());
  std::ranges::inplace_merge(sum.groups, added, {}, &Group::key);
  add_equal_neighbours(sum.groups);
}

}  // namespace pmc::store
