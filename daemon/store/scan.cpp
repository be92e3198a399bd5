// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/scan.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

#include "store/local/damaged_files.h"
#include "store/local/local_scan.h"
#include "store/memory_scan.h"
#include "store/raw/raw_reader.h"

namespace pmc::store {
namespace {

/// The runs that may form one timeline: those replayed from one host, or all that were sampled into
/// the store, whose machine may have been renamed.
using Origin = std::pair<bool, std::string>;

Origin origin_of(const StoredRun& stored) {
  return {stored.replayed, stored.replayed ? stored.run.host : ""};
}

/// Where time runs backwards between two streams, or between two hosts, no clock was set.
std::set<Origin> origins_out_of_order(const std::vector<StoredRun>& runs,
                                      const std::vector<WindowSpan>& hours) {
  std::set<Origin> unordered;
  std::map<Origin, std::pair<const StoredRun*, WallTime>> reached;
  for (const WindowSpan& hour : hours) {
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

/// Reads the whole stream. It answers as the store would that the stream was replayed into.
std::unique_ptr<Scan> scan_stream(const std::string& path) {
  auto scan = std::make_unique<MemoryScan>(INT64_MAX, INT64_MAX);
  std::set<RunIdentity> runs;
  raw::Reader reader(path);
  do {
    bool any = false;
    for (; const std::optional<Window> window = reader.next(); any = true)
      scan->add(reader.run(), *window, true);
    if (any && !runs.insert(identity_of(reader.run())).second)
      throw Error(path + " holds one run twice", "pmcctl replay makes a store that holds it once");
    if (any && reader.cut().empty()) scan->end_run();
  } while (reader.next_run());
  return scan;
}

}  // namespace

std::unique_ptr<Scan> open_scan(const std::string& path) {
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) return scan_stream(path);
  return std::make_unique<LocalScan>(path);
}

std::vector<std::shared_ptr<Scan>> open_scans(const std::string& path, std::vector<std::string>& warnings) {
  // In this order, a database that is renamed meanwhile is seen twice, and is never missed.
  std::unique_ptr<Scan> newest;
  std::exception_ptr failure;
  try {
    newest = open_scan(path);
  } catch (const Damaged& damage) {
    failure = std::current_exception();
    warnings.emplace_back(damage.what());
  } catch (const NoStore&) {
    failure = std::current_exception();
  }
  std::vector<std::shared_ptr<Scan>> scans;
  for (const DamagedFile& file : list_damaged_files(path)) {
    try {
      scans.push_back(std::make_unique<LocalScan>(open_damaged(file.path)));
    } catch (const Damaged&) {
      warnings.push_back(file.path + " is damaged, and none of its history can be read");
    } catch (const Error& error) {
      warnings.emplace_back(error.what());
    }
  }
  if (newest) scans.push_back(std::move(newest));
  if (scans.empty()) std::rethrow_exception(failure);
  return scans;
}

void assign_timelines(std::vector<StoredRun>& runs, const std::vector<WindowSpan>& hours) {
  const std::set<Origin> unordered = origins_out_of_order(runs, hours);
  std::map<std::tuple<Origin, std::string, RunId>, std::uint32_t> numbers;
  for (StoredRun& stored : runs) {
    const bool apart = unordered.contains(origin_of(stored));
    const std::tuple key(origin_of(stored), apart ? stored.run.host : "",
                         apart && stored.replayed ? stored.id : kNoRun);
    stored.timeline = numbers.try_emplace(key, numbers.size()).first->second;
  }
}

}  // namespace pmc::store
