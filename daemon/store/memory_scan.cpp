// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/memory_scan.h"

#include <algorithm>
#include <set>

namespace pmc::store {

Id MemoryScan::module(const Module& module) {
  const Id id = modules_.intern({module.identity, module.name, module.kind}, module, last_window_ + 1);
  Module& known = modules_.entries[id].name;
  if (!module.path.empty()) known.path = module.path;
  if (!module.unnamed_reason.empty()) known.unnamed_reason = module.unnamed_reason;
  return id;
}

Id MemoryScan::function(Id module, const Function& function) {
  const Id id = functions_.intern({{module, function.start, function.size, function.named}, function.name},
                                  function, last_window_ + 1);
  functions_.entries[id].name.module = module;
  return id;
}

void MemoryScan::name_late(Id module, const Function& function) {
  const Code unnamed{module, function.start, function.size, false};
  auto id = functions_.ids.lower_bound({unnamed, ""});
  for (; id != functions_.ids.end() && id->first.first == unnamed; id = functions_.ids.erase(id))
    functions_.entries[id->second].name = {module, function.start, function.size, function.name};
}

void MemoryScan::add(const Run& run, const Window& window, bool replayed) {
  const WindowId id = last_window_ + 1;
  const Ingested stored = ingest(window, *this);
  if (runs_.empty() || identity_of(runs_.back().run) != identity_of(run))
    runs_.push_back({.id = std::ssize(runs_) + 1, .run = run, .replayed = replayed});
  windows_.push_back(
      {{id, id, window.from, window.from + window.duration, RollupLevel::window, runs_.back().id},
       encode_summary(stored.summary),
       encode_detail(stored.detail),
       window.markers});
  last_window_ = id;
  time_left_ -= window.duration;
  bytes_left_ -= std::ssize(windows_.back().summary) + std::ssize(windows_.back().detail);
  while (windows_.size() > 1 && (time_left_ < 0 || bytes_left_ < 0)) drop_oldest();
}

void MemoryScan::drop_oldest() {
  const Kept& oldest = windows_.front();
  time_left_ += oldest.span.to - oldest.span.from;
  bytes_left_ += std::ssize(oldest.summary) + std::ssize(oldest.detail);
  windows_.pop_front();
  const WindowId first = windows_.front().span.id;
  owners_.drop_unused_since(first);
  modules_.drop_unused_since(first);
  functions_.drop_unused_since(first);
}

std::vector<WindowSpan> MemoryScan::hours() {
  std::vector<WindowSpan> spans;
  for (const Kept& window : windows_) spans.push_back(window.span);
  return spans;
}

std::vector<Marker> MemoryScan::markers(const WindowSpan& within, std::size_t most) {
  std::vector<Marker> found;
  for (WindowId id = within.id; id <= within.last; ++id) {
    for (const Marker& marker : kept(id).markers) {
      if (marker.time >= within.from && marker.time <= within.to) found.push_back(marker);
    }
  }
  return {found.end() - static_cast<std::ptrdiff_t>(std::min(most, found.size())), found.end()};
}

std::vector<WallTime> MemoryScan::marks(const std::string& name) {
  std::vector<WallTime> times;
  for (const Kept& window : windows_) {
    for (const Marker& marker : window.markers) {
      if (marker.trusted && marker.name == name) times.push_back(marker.time);
    }
  }
  return times;
}

std::vector<std::string> MemoryScan::mark_names() {
  std::set<std::string> names;
  for (const Kept& window : windows_) {
    for (const Marker& marker : window.markers) {
      if (marker.trusted) names.insert(marker.name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace pmc::store
