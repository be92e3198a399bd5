// SPDX-License-Identifier: GPL-2.0-or-later
// The flags of a report that read call stacks.
#pragma once

#include <optional>
#include <string>

#include "pmcctl/query_flags.h"
#include "query/calls/call_report.h"

namespace pmc::pmcctl {

/// It must outlive the parsing: let the command's action own it.
class CallFlags {
 public:
  void declare(cli::Command& command);

  /// Nothing if a plain table is wanted. Throws UsageError.
  [[nodiscard]] std::optional<query::CallQuery> query(const QueryFlags& flags) const;
  [[nodiscard]] query::Totals totals() const {
    return sort_ == "total" ? query::Totals::ranked : query::Totals::beside;
  }

 private:
  std::string sort_;
  bool tree_ = false;
  std::string callers_;
  std::string callees_;
  std::optional<std::size_t> depth_;
};

}  // namespace pmc::pmcctl
