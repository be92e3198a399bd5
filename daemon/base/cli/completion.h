// SPDX-License-Identifier: GPL-2.0-or-later
// Scripts that complete a program's commands, flags, choices and paths.
#pragma once

#include <string>

#include "base/cli/description.h"

namespace pmc::cli {

std::string bash_completion(const Description& program);
std::string zsh_completion(const Description& program);

}  // namespace pmc::cli
