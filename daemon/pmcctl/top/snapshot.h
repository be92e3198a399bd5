// SPDX-License-Identifier: GPL-2.0-or-later
// The samples that one screen shows. It needs no store, so a paused view can keep it for ever.
#pragma once

#include <string>
#include <vector>

#include "base/model/wait.h"
#include "query/function_samples.h"
#include "query/history.h"

namespace pmc::top {

struct Snapshot {
  struct Entry {
    std::uint32_t function = 0;
    std::uint32_t owner = 0;
    std::size_t event = 0;
    std::optional<std::uint64_t> offset;
    Amount amount;
    Wait wait = Wait::none;
  };

  query::Overview overview;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Owner> owners;
  std::vector<Entry> entries;

  /// Tells a function from all others, in this snapshot and in the next.
  [[nodiscard]] std::string key_of(const Function& function) const;
};

/// Throws Error.
Snapshot take_snapshot(query::History& history);

}  // namespace pmc::top
