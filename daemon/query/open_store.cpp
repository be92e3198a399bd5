// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/open_store.h"

#include <algorithm>
#include <charconv>

namespace pmc::query {
namespace {

store::RunId run_number(const std::string& text) {
  store::RunId number = store::kNoRun;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end ? number : store::kNoRun;
}

}  // namespace

Source::Source(const std::string& folder, std::size_t place, const Selection& selection)
    : dir(folder), reader(folder), catalog(reader, selection), hours(reader.hours()) {
  const std::vector<store::StoredRun> stored = reader.runs();
  for (const store::StoredRun& run : stored) {
    runs[run.id] = {run, place, !run.ended && run.id != stored.back().id};
  }
}

bool Source::repeats(store::RunId run, WallTime time) const {
  const auto [first, last] = repeated.equal_range(run);
  return std::any_of(first, last,
                     [&](const auto& entry) { return entry.second.from <= time && time <= entry.second.to; });
}

bool Source::choose_run(const std::string& run) {
  const std::string span = run == "last" && !runs.empty() ? std::to_string(runs.rbegin()->first) : run;
  const std::size_t dash = span.find('-');
  const store::RunId first = run_number(span.substr(0, dash));
  const store::RunId last = dash == std::string::npos ? first : run_number(span.substr(dash + 1));
  if (!runs.contains(first) || !runs.contains(last)) return false;
  std::erase_if(runs, [&](const auto& entry) { return entry.first < first || entry.first > last; });
  return !runs.empty();
}

}  // namespace pmc::query
