// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/memory_scan.h"

#include <algorithm>
#include <set>

#include "store/codec/weight_steps.h"

namespace pmc::store {

Id MemoryScan::module(const Module& module) {
  const Id id =
      modules_.intern({module.identity, module.name, module.kind, module.pending}, module, last_window_ + 1);
  Module& known = modules_.entries[id].name;
  if (!module.path.empty()) known.path = module.path;
  if (!module.unnamed_reason.empty()) known.unnamed_reason = module.unnamed_reason;
  return id;
}

Module MemoryScan::module(Id id) {
  Module module = modules_.entries.at(id).name;
  if (functions_.is_over_share(id)) module.unnamed_reason = kOverShareReason;
  return module;
}

Id MemoryScan::find_module(const Module& module) {
  const auto found = modules_.ids.find({module.identity, module.name, module.kind, module.pending});
  return found == modules_.ids.end() ? 0 : found->second;
}

Interned MemoryScan::function(Id module, const Function& function) {
  return functions_.intern(module, modules_.entries.at(module).name.name, function, last_window_ + 1);
}

void MemoryScan::join(Id from, std::uint64_t start, std::uint64_t size, const Module& to,
                      const Function& real) {
  const Id source = functions_.find_unnamed(from, start, size);
  if (source == 0) return;
  const Interned target = function(module(to), real);
  if (target.id == source) return;
  const WindowId first = functions_.first_use(source);
  functions_.first_use(target.id) = std::min(functions_.first_use(target.id), first);
  first_joined_ = std::min(first_joined_, first);
  joins_[source] = {target.id, start - real.start, module_code(from, false), target.module_code};
  functions_.drop(source);
}

void MemoryScan::rewrite_joined_windows() {
  const FindJoin find = [&](Id function) {
    const auto join = joins_.find(function);
    return join == joins_.end() ? std::nullopt : std::optional(join->second);
  };
  for (auto window = windows_.rbegin(); window != windows_.rend() && window->span.id >= first_joined_;
       ++window) {
    const std::int64_t bytes = std::ssize(window->summary) + std::ssize(window->detail);
    const auto transfers = join_encoded(window->detail, find);
    if (!transfers) continue;
    Summary summary = decode_summary(window->summary);
    apply_transfers(summary, *transfers);
    window->summary = encode_summary(summary);
    bytes_left_ += bytes - std::ssize(window->summary) - std::ssize(window->detail);
  }
  joins_.clear();
  first_joined_ = INT64_MAX;
}

void MemoryScan::add(const Run& run, const Window& window, bool replayed) {
  const WindowId id = last_window_ + 1;
  Ingested stored = ingest(window, *this);
  round_weights(stored.detail, stored.module_codes);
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
  rewrite_joined_windows();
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
