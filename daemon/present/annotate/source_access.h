// SPDX-License-Identifier: GPL-2.0-or-later
// A program's debug data can name any file as its source, and that file can hold anything.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/os/fd.h"

namespace pmc::present {

/// Opens a regular file if it lies in one of `dirs`, or if everyone may read it. Links are followed, and it
/// is the open file that is judged, so changing one meanwhile gains nothing.
os::Fd open_public_source(const std::string& path, const std::vector<std::string>& dirs);

/// What `check` finds wrong with a text. Root leaves that to a process without privileges, and if that fails
/// or takes too long, this says so.
std::string as_nobody(const std::function<std::string()>& check);

}  // namespace pmc::present
