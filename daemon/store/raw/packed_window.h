// SPDX-License-Identifier: GPL-2.0-or-later
// A window with its run, packed for another process of the same release. It has the fields of the raw stream,
// but no JSON, which is too slow for the daemon of a large machine.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/model/window.h"

namespace pmc::raw {

std::string pack_window(const Run& run, const Window& window);

/// Throws if it is damaged. The window's indices are not checked.
std::pair<Run, Window> unpack_window(std::string_view packed);

}  // namespace pmc::raw
