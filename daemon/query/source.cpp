// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/source.h"

namespace pmc::query {

Source::Source(const std::string& folder, std::size_t place, const Selection& selection)
    : dir(folder), reader(folder), catalog(reader, selection), hours(reader.hours()) {
  const std::vector<store::StoredRun> stored = reader.runs();
  for (const store::StoredRun& run : stored) {
    runs[run.id] = {run, place, !run.ended && run.id != stored.back().id};
  }
}

bool Source::choose_run(const std::string& run) {
  const std::string number = run == "last" && !runs.empty() ? std::to_string(runs.rbegin()->first) : run;
  std::erase_if(runs, [&](const auto& entry) { return std::to_string(entry.first) != number; });
  return !runs.empty();
}

}  // namespace pmc::query
