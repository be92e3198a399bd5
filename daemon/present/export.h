// SPDX-License-Identifier: GPL-2.0-or-later
// What the formats of other tools share.
#pragma once

#include <string>
#include <vector>

#include "query/calls/stacks.h"

namespace pmc::present {

struct ExportOptions {
  query::StackShape shape;
  std::size_t limit = 0;  ///< The heaviest stacks to keep; the rest are summed up in one. 0 keeps all.
};

struct Export {
  std::string bytes;
  std::vector<std::string> messages;  ///< For standard error.
};

/// For a format that holds one event: the first that has samples.
struct OneEvent {
  query::StackProfile stacks;
  query::EventOverview event;  ///< Without a name if the range is empty.
  std::vector<query::Leaf> leaves;
  std::vector<std::string> messages;
};

/// Throws Error.
OneEvent read_one_event(query::History& history, const ExportOptions& options);

std::string gzip(std::string_view bytes);

}  // namespace pmc::present
