// SPDX-License-Identifier: GPL-2.0-or-later
// Runs known work under each way of measuring.
#pragma once

#include <string>
#include <vector>

#include "base/model/basics.h"
#include "pmcctl/selftest/verdict.h"

namespace pmc::selftest {

std::vector<std::string> trial_names();

/// Each trial works for about `duration`. `only` names those to run; none means all.
Verdict run_trials(Nanos duration, const std::vector<std::string>& only);

}  // namespace pmc::selftest
