// SPDX-License-Identifier: GPL-2.0-or-later
// Profiles as JSON. Keys are only ever added.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "query/profile.h"

namespace pmc::present {

/// `recent`, if given, goes under the key "recent", in the same form.
std::string json_report(const query::Profile& profile, const query::Profile* recent = nullptr);

/// The text as valid UTF-8, or null if it is empty.
nlohmann::ordered_json text_or_null(const std::string& bytes);

}  // namespace pmc::present
