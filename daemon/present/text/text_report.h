// SPDX-License-Identifier: GPL-2.0-or-later
// A profile for people.
#pragma once

#include <string>

#include "present/text/layout.h"
#include "query/profile.h"

namespace pmc::present {

struct OutputStyle {
  std::size_t width = kUsualWidth;
  std::size_t limit = 0;  ///< For the lists whose length the profile leaves open; 0 for none.
};

std::string text_report(const query::Profile& profile, const OutputStyle& style);

/// Only the part between the head and the foot: each event's table, and the metrics.
std::string text_tables(const query::Profile& profile, const OutputStyle& style);

}  // namespace pmc::present
