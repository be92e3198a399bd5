// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/open_store.h"

#include <algorithm>

#include "base/text/fields.h"

namespace pmc::query {
namespace {

RunId run_number(const std::string& typed) {
  return text::as_number<RunId>(typed).value_or(kNoRun);
}

/// Adds the runs of a file to those of later files. A run keeps its number unless another one has that, which
/// can only be if somebody has put another store's database in the folder.
void add_earlier_runs(OpenStore& earlier, std::map<RunId, StoredRun>& runs) {
  std::map<RunId, RunId> renumbered;
  for (StoredRun& stored : earlier.scan->runs()) {
    const auto [later, added] = runs.try_emplace(stored.id, stored);
    if (added || store::is_lost(stored.run)) continue;
    if (store::is_lost(later->second.run)) {
      later->second.run = stored.run;
    } else if (store::identity_of(later->second.run) != store::identity_of(stored.run)) {
      const RunId number = renumbered[stored.id] = std::min<RunId>(runs.begin()->first, -1) - 1;
      stored.id = number;
      runs[number] = stored;
    }
  }
  for (WindowSpan& hour : earlier.hours) {
    if (const auto number = renumbered.find(hour.run); number != renumbered.end()) hour.run = number->second;
  }
}

/// A database that was restored from a copy holds windows that the damaged file holds too.
void note_repeats(OpenStore& earlier, const OpenStore& later) {
  std::map<RunId, WindowSpan> reach;
  for (const WindowSpan& hour : earlier.hours) {
    WindowSpan& span = reach.try_emplace(hour.run, hour).first->second;
    span.from = std::min(span.from, hour.from);
    span.to = std::max(span.to, hour.to);
  }
  for (const WindowSpan& hour : later.hours) {
    const auto span = reach.find(hour.run);
    if (span != reach.end() && hour.middle() > span->second.from &&
        hour.from < span->second.to - kMillisecond)
      earlier.repeated.emplace(hour.run, hour);
  }
}

}  // namespace

OpenStore::OpenStore(std::string path, std::shared_ptr<store::Scan> windows, std::shared_ptr<Runs> shared,
                     const Selection& selection, Matcher& matcher)
    : dir(std::move(path)),
      scan(std::move(windows)),
      catalog(*scan, selection, matcher),
      shared_runs(std::move(shared)),
      runs(*shared_runs),
      hours(scan->hours()) {}

std::vector<std::unique_ptr<OpenStore>> open_stores_of(const std::string& dir,
                                                       const std::vector<std::shared_ptr<store::Scan>>& scans,
                                                       std::size_t place, const Selection& selection,
                                                       Matcher& matcher) {
  const auto shared = std::make_shared<OpenStore::Runs>();
  std::vector<std::unique_ptr<OpenStore>> files;
  files.reserve(scans.size());
  for (const auto& scan : scans)
    files.push_back(std::make_unique<OpenStore>(dir, scan, shared, selection, matcher));

  std::map<RunId, StoredRun> by_number;
  std::vector<WindowSpan> hours;
  for (std::size_t file = files.size(); file-- > 0;) {
    add_earlier_runs(*files[file], by_number);
    for (std::size_t later = file + 1; later < files.size(); ++later)
      note_repeats(*files[file], *files[later]);
    hours.insert(hours.begin(), files[file]->hours.begin(), files[file]->hours.end());
  }
  std::vector<StoredRun> runs;
  runs.reserve(by_number.size());
  for (auto& [id, stored] : by_number) runs.push_back(std::move(stored));
  store::assign_timelines(runs, hours);
  for (const StoredRun& run : runs) {
    (*shared)[run.id] = {run, place, !run.ended && run.id != runs.back().id && !store::is_lost(run.run)};
  }
  return files;
}

bool OpenStore::repeats(RunId run, WallTime time) const {
  const auto [first, last] = repeated.equal_range(run);
  return std::any_of(first, last,
                     [&](const auto& entry) { return entry.second.from <= time && time <= entry.second.to; });
}

bool OpenStore::choose_run(const std::string& run) {
  const std::string span = run == "last" && !runs.empty() ? std::to_string(runs.rbegin()->first) : run;
  const std::size_t dash = span.find('-');
  const RunId first = run_number(span.substr(0, dash));
  const RunId last = dash == std::string::npos ? first : run_number(span.substr(dash + 1));
  if (!runs.contains(first) || !runs.contains(last)) return false;
  std::erase_if(runs, [&](const auto& entry) { return entry.first < first || entry.first > last; });
  return !runs.empty();
}

}  // namespace pmc::query
