// SPDX-License-Identifier: GPL-2.0-or-later
// The flags that name what a range is compared with.
#pragma once

#include <utility>

#include "pmcctl/query_flags.h"

namespace pmc::pmcctl {

/// It must outlive the parsing: let the command's action own it.
class BaseFlags {
 public:
  void declare(cli::Command& command);
  [[nodiscard]] bool given() const;

  /// The base and `now`. Within one store, a side with an open end stops where the other begins.
  /// Throws UsageError.
  [[nodiscard]] std::pair<query::Selection, query::Selection> sides(query::Selection now) const;

 private:
  query::Selection base_;
};

}  // namespace pmc::pmcctl
