// SPDX-License-Identifier: GPL-2.0-or-later
// A listing for people. All lines are printable, and have no line end.
#pragma once

#include <string>
#include <vector>

#include "present/annotate/listing.h"
#include "present/text/layout.h"

namespace pmc::present {

struct ListingStyle {
  std::size_t width = kUsualWidth;  ///< Source text and names are cut to it; instructions never are.
  bool whole = true;                ///< If not, long stretches without samples are left out.
  bool hits = false;                ///< Numbers of samples, in place of percentages.
};

struct TextListing {
  std::vector<std::string> head;  ///< The columns' titles.
  std::vector<std::string> rows;
  std::size_t hottest = 0;  ///< The row with most of the first event.
};

TextListing text_listing(const Listing& listing, const ListingStyle& style);

/// All that `pmcctl annotate` prints, with line ends.
std::string text_annotation(const query::FoundFunction& found, const Listing& listing,
                            const ListingStyle& style);

}  // namespace pmc::present
