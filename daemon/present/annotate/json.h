// SPDX-License-Identifier: GPL-2.0-or-later
// A listing as JSON. Keys are only ever added.
#pragma once

#include <string>

#include "present/annotate/listing.h"

namespace pmc::present {

std::string json_annotation(const query::FoundFunction& found, const Listing& listing);

}  // namespace pmc::present
