// SPDX-License-Identifier: GPL-2.0-or-later
// The sentences of an explanation, which text and JSON share.
#pragma once

#include <optional>
#include <string>

#include "query/compare/comparison.h"
#include "query/explain/explanation.h"

namespace pmc::present {

/// "doing work", "bound by memory".
const char* verdict_words(query::Bound bound);

/// One sentence on what usually helps; empty for `unknown`.
std::string advice_for(const query::Verdict& verdict);

/// How long a recording would decide the verdict; nothing if it is known, or none would.
std::optional<double> seconds_to_decide(const query::Verdict& verdict, const query::Overview& overview);
/// Why the verdict is unknown, and what to do about it; empty if it is known.
std::string doubt_words(const query::Verdict& verdict, const query::Overview& overview);

/// "runs more instructions", "runs its instructions more slowly", and so on.
std::string cause_words(const query::Cause& cause);

}  // namespace pmc::present
