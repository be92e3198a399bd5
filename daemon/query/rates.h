// SPDX-License-Identifier: GPL-2.0-or-later
// From a row's amounts to the rates that its metrics are derived from.
#pragma once

#include <functional>
#include <vector>

#include "events/rate.h"
#include "query/overview.h"
#include "query/row_amount.h"

namespace pmc::query {

using AmountOf = std::function<RowAmount(std::size_t event)>;

/// Those of the events that counted. Each is as unsure as if its samples had come at random.
std::vector<events::Rate> rates_of(const Overview& overview, const AmountOf& amount_of);

/// The same for a row that is a part of all that was sampled. A counter's total is exact, so chance decides
/// only the row's share of it. These also know what was lost.
std::vector<events::Rate> rates_of_part(const Overview& overview, const AmountOf& amount_of);

}  // namespace pmc::query
