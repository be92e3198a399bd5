// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/raw_scan.h"

#include <set>

#include "store/memory_scan.h"
#include "store/raw/raw_reader.h"

namespace pmc::raw {

std::unique_ptr<store::Scan> scan_stream(const std::string& path) {
  auto scan = std::make_unique<store::MemoryScan>(INT64_MAX, INT64_MAX);
  std::set<store::RunIdentity> runs;
  Reader reader(path);
  do {
    bool any = false;
    for (; const std::optional<Window> window = reader.next(); any = true)
      scan->add(reader.run(), *window, true);
    if (any && !runs.insert(store::identity_of(reader.run())).second)
      throw Error(path + " holds one run twice", "pmcctl replay makes a store that holds it once");
    if (any && reader.cut().empty()) scan->end_run();
  } while (reader.next_run());
  return scan;
}

}  // namespace pmc::raw
