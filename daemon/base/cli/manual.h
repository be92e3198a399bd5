// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "base/cli/description.h"

namespace pmc::cli {

/// The program's manual page, in roff with the man macros.
std::string manual_page(const Description& program);

}  // namespace pmc::cli
