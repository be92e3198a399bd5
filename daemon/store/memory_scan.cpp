// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/memory_scan.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "store/codec/codec.h"
#include "store/codec/ingest.h"

namespace pmc::store {

template <typename Key, typename Name>
struct NameTable {
  struct Entry {
    Name name;
    WindowId last_use = 0;
  };

  Id intern(const Key& key, const Name& name, WindowId window) {
    const auto [found, added] = ids.try_emplace(key, last_id + 1);
    if (added) entries[++last_id].name = name;
    entries[found->second].last_use = window;
    return found->second;
  }

  void drop_unused_since(WindowId oldest) {
    if (std::erase_if(entries, [&](const auto& entry) { return entry.second.last_use < oldest; }) > 0)
      std::erase_if(ids, [&](const auto& id) { return !entries.contains(id.second); });
  }

  std::map<Key, Id> ids;
  std::unordered_map<Id, Entry> entries;
  Id last_id = 0;
};

class MemoryScan::Names : public Interner {
 public:
  Id event(const EventKind& kind) override { return events.intern(kind, kind, window); }
  Id owner(const Owner& owner) override { return owners.intern(owner, owner, window); }

  Id module(const Module& module) override {
    const Id id = modules.intern({module.identity, module.name, module.kind}, module, window);
    Module& known = modules.entries[id].name;
    if (!module.path.empty()) known.path = module.path;
    if (!module.unnamed_reason.empty()) known.unnamed_reason = module.unnamed_reason;
    return id;
  }

  Id function(Id module, const Function& function) override {
    const Id id = functions.intern({{module, function.start, function.size, function.named}, function.name},
                                   function, window);
    functions.entries[id].name.module = module;
    return id;
  }

  void name_late(Id module, const Function& function) override {
    const Code unnamed{module, function.start, function.size, false};
    auto id = functions.ids.lower_bound({unnamed, ""});
    for (; id != functions.ids.end() && id->first.first == unnamed; id = functions.ids.erase(id))
      functions.entries[id->second].name = {module, function.start, function.size, function.name};
  }

  /// A function's module, start and size, and whether it is named.
  using Code = std::tuple<Id, std::uint64_t, std::uint64_t, bool>;

  WindowId window = 0;  ///< The one that is being added.
  NameTable<EventKind, EventKind> events;
  NameTable<Owner, Owner> owners;
  NameTable<std::tuple<std::string, std::string, ModuleKind>, Module> modules;
  NameTable<std::pair<Code, std::string>, Function> functions;
};

MemoryScan::MemoryScan(Nanos keep, std::int64_t most_bytes)
    : time_left_(keep), bytes_left_(most_bytes), names_(std::make_unique<Names>()) {}

MemoryScan::~MemoryScan() = default;

void MemoryScan::add(const Run& run, const Window& window, bool replayed) {
  const WindowId id = names_->window = windows_.empty() ? 1 : windows_.back().span.id + 1;
  const Ingested stored = ingest(window, *names_);
  if (runs_.empty() || identity_of(runs_.back().run) != identity_of(run))
    runs_.push_back({.id = std::ssize(runs_) + 1, .run = run, .replayed = replayed});
  windows_.push_back(
      {{id, id, window.from, window.from + window.duration, RollupLevel::window, runs_.back().id},
       encode_summary(stored.summary),
       encode_detail(stored.detail),
       window.markers});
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
  names_->owners.drop_unused_since(first);
  names_->modules.drop_unused_since(first);
  names_->functions.drop_unused_since(first);
}

void MemoryScan::end_run() {
  if (!windows_.empty()) runs_.back().ended = windows_.back().span.to;
}

std::vector<WindowSpan> MemoryScan::hours() {
  std::vector<WindowSpan> spans;
  for (const Kept& window : windows_) spans.push_back(window.span);
  return spans;
}

Summary MemoryScan::summary(WindowId window) {
  return decode_summary(kept(window).summary);
}

Detail MemoryScan::detail(WindowId window, Depth depth) {
  return decode_detail(kept(window).detail, depth);
}

EventKind MemoryScan::event(Id id) {
  return names_->events.entries.at(id).name;
}

Owner MemoryScan::owner(Id id) {
  return names_->owners.entries.at(id).name;
}

Module MemoryScan::module(Id id) {
  return names_->modules.entries.at(id).name;
}

StoredFunction MemoryScan::function(Id id) {
  return {names_->functions.entries.at(id).name};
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
