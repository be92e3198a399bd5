// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/open_store.h"

#include <algorithm>

#include "base/text/fields.h"

namespace pmc::query {
namespace {

RunId run_number(const std::string& typed) {
  return text::as_number<RunId>(typed).value_or(kNoRun);
}

}  // namespace

OpenStore::OpenStore(std::string path, std::shared_ptr<store::Scan> windows, std::size_t place,
                     const Selection& selection, Matcher& matcher)
    : dir(std::move(path)),
      scan(std::move(windows)),
      catalog(*scan, selection, matcher),
      hours(scan->hours()) {
  std::vector<StoredRun> stored = scan->runs();
  store::assign_timelines(stored, hours);
  for (const StoredRun& run : stored) {
    runs[run.id] = {run, place, !run.ended && run.id != stored.back().id};
  }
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
