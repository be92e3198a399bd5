// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/runs.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace pmc::store {
namespace {

/// The runs that may form one timeline: those replayed from one host, or all that were sampled into
/// the store, whose machine may have been renamed.
using Origin = std::pair<bool, std::string>;

Origin origin_of(const StoredRun& stored) {
  return {stored.replayed, stored.replayed ? stored.run.host : ""};
}

/// Where time runs backwards between two streams, or between two hosts, no clock was set.
std::set<Origin> origins_out_of_order(Database& database, const std::vector<StoredRun>& runs) {
  std::set<Origin> unordered;
  const auto unlike_first = [&](const StoredRun& stored) {
    return stored.replayed || stored.run.host != runs.front().run.host;
  };
  if (runs.size() < 2 || std::ranges::none_of(runs, unlike_first)) return unordered;
  std::map<Origin, std::pair<const StoredRun*, WallTime>> reached;
  for (const WindowSpan& hour : read_hours(database)) {
    const auto run = std::ranges::lower_bound(runs, hour.run, {}, &StoredRun::id);
    if (run == runs.end() || run->id != hour.run) continue;
    auto& [last, end] = reached[origin_of(*run)];
    if (last != nullptr && last != &*run && (run->replayed || run->run.host != last->run.host) &&
        hour.from < end) {
      unordered.insert(origin_of(*run));
    }
    last = &*run;
    end = hour.to;
  }
  return unordered;
}

}  // namespace

std::vector<StoredRun> read_runs(Database& database) {
  std::vector<StoredRun> runs;
  Statement rows = database.query("SELECT id, ended, description FROM runs ORDER BY id");
  while (rows.step()) {
    StoredRun& stored = runs.emplace_back();
    stored.id = rows.number(0);
    if (!rows.is_null(1)) stored.ended = rows.number(1);
    try {
      RunDescription description = decode_run(rows.bytes(2));
      stored.run = std::move(description.run);
      stored.replayed = description.replayed;
    } catch (const Damaged&) {
      stored.run.notes = {"The description of this run is damaged."};
    }
  }
  return runs;
}

void assign_timelines(Database& database, std::vector<StoredRun>& runs) {
  const std::set<Origin> unordered = origins_out_of_order(database, runs);
  std::map<std::tuple<Origin, std::string, RunId>, std::uint32_t> numbers;
  for (StoredRun& stored : runs) {
    const bool apart = unordered.contains(origin_of(stored));
    const std::tuple key(origin_of(stored), apart ? stored.run.host : "",
                         apart && stored.replayed ? stored.id : kNoRun);
    stored.timeline = numbers.try_emplace(key, numbers.size()).first->second;
  }
}

}  // namespace pmc::store
