// SPDX-License-Identifier: GPL-2.0-or-later
// A listing for people. All lines are printable, and have no line end.
#pragma once

#include <string>
#include <vector>

#include "present/annotate/listing.h"
#include "present/format.h"

namespace pmc::present {

struct TextListing {
  std::vector<std::string> head;  ///< The columns' titles.
  std::vector<std::string> rows;
  std::size_t hottest = 0;  ///< The row with most of the first event.
};

TextListing text_listing(const Listing& listing, const OutputStyle& style);

}  // namespace pmc::present
