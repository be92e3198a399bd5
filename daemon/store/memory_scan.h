// SPDX-License-Identifier: GPL-2.0-or-later
// Windows that are kept in memory and queried there.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "store/codec/codec.h"
#include "store/codec/ingest.h"
#include "store/codec/joins.h"
#include "store/memory_functions.h"
#include "store/scan.h"

namespace pmc::store {

/// It encodes windows as a store does, so it is as compact and gives the same answers. Each window is an
/// hour of its own. For one thread at a time, and nothing may be added during a query.
class MemoryScan : public Scan, private Interner {
 public:
  /// The oldest windows are dropped beyond that much sampled time, or that many bytes. Their functions
  /// take a share of that size besides.
  explicit MemoryScan(Nanos keep = INT64_MAX, std::int64_t most_bytes = 128U << 20U)
      : time_left_(keep), bytes_left_(most_bytes), functions_(function_share(most_bytes)) {}

  /// Adds a window to the last run, or to a new one if `run` is another. Throws Error.
  void add(const Run& run, const Window& window, bool replayed = false);
  /// A run that another follows without this call is reported as interrupted.
  void end_run() { runs_.back().ended = windows_.back().span.to; }

  std::vector<StoredRun> runs() override { return runs_; }
  std::vector<WindowSpan> hours() override;
  std::vector<WindowSpan> windows(const WindowSpan& hour) override { return {hour}; }
  std::optional<Summary> hour_summary(WindowId /*hour*/) override { return std::nullopt; }
  Summary summary(WindowId window) override { return decode_summary(kept(window).summary); }
  Detail detail(WindowId window, Depth depth) override { return decode_detail(kept(window).detail, depth); }
  EventKind event(Id id) override { return events_.entries.at(id).name; }
  Owner owner(Id id) override { return owners_.entries.at(id).name; }
  Module module(Id id) override;
  StoredFunction function(Id id) override { return functions_.at(id); }
  std::vector<Marker> markers(const WindowSpan& within, std::size_t most) override;
  std::vector<WallTime> marks(const std::string& name) override;
  std::vector<std::string> mark_names() override;

 private:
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

  struct Kept {
    WindowSpan span;
    std::string summary;
    std::string detail;
    std::vector<Marker> markers;
  };

  Id event(const EventKind& kind) override { return events_.intern(kind, kind, last_window_ + 1); }
  Id owner(const Owner& owner) override { return owners_.intern(owner, owner, last_window_ + 1); }
  Id module(const Module& module) override;
  Interned function(Id module, const Function& function) override;
  Id find_module(const Module& module) override;
  void join(Id from, std::uint64_t start, std::uint64_t size, const Module& to,
            const Function& real) override;

  void rewrite_joined_windows();
  [[nodiscard]] const Kept& kept(WindowId id) const { return windows_.at(id - windows_.front().span.id); }
  void drop_oldest();

  Nanos time_left_;
  std::int64_t bytes_left_;
  WindowId last_window_ = 0;
  NameTable<EventKind, EventKind> events_;
  NameTable<Owner, Owner> owners_;
  NameTable<std::tuple<std::string, std::string, ModuleKind, bool>, Module> modules_;
  MemoryFunctions functions_;
  std::unordered_map<Id, Join> joins_;  ///< Of the window that is being added,
  WindowId first_joined_ = INT64_MAX;   ///< and the first window that they concern.
  std::vector<StoredRun> runs_;
  std::deque<Kept> windows_;
};

}  // namespace pmc::store
