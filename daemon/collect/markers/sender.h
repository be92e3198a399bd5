// SPDX-License-Identifier: GPL-2.0-or-later
// The sending end of `pmcctl mark`.
#pragma once

#include <string>

#include "base/model/window.h"

namespace pmc::markers {

/// Sends a marker to the receiver in `dir`, and waits until it is stored. Returns what else the user
/// should know, if anything. Throws Error if it was dropped, or is not stored within `patience`.
std::string send_marker(const std::string& dir, const Marker& marker, Nanos patience = 30 * kSecond);

/// The folder that this process's markers go to.
std::string default_marker_dir();

}  // namespace pmc::markers
