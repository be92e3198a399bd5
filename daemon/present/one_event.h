// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks of one event, for the formats that hold no more.
#pragma once

#include <string>
#include <vector>

#include "present/format.h"
#include "query/calls/stacks.h"

namespace pmc::present {

/// The first event that has samples. Waits come last, since a reader expects work unless it asks for them.
struct OneEvent {
  query::StackTree tree;
  query::Overview overview;
  query::EventOverview event;  ///< Without a name if the range is empty.
  std::vector<query::Leaf> leaves;
  std::vector<std::string> messages;
};

/// Throws Error.
OneEvent read_one_event(query::History& history, const ExportOptions& options);

}  // namespace pmc::present
