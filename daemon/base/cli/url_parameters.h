// SPDX-License-Identifier: GPL-2.0-or-later
// A URL's parameters are the long flags of a command, without their dashes.
#pragma once

#include <map>
#include <string>

#include "base/cli/description.h"

namespace pmc::cli {

/// Sets the flags that `parameters` name. No flag that takes a path can be set so. The command's summary is
/// the remedy for an unknown name. Throws UsageError.
void read_url_parameters(const Description& command,
                         const std::multimap<std::string, std::string>& parameters);

}  // namespace pmc::cli
