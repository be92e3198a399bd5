// SPDX-License-Identifier: GPL-2.0-or-later
// Level 1 of one window as amounts of cycles, which add up over time as shares do not.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "base/model/slots.h"
#include "base/model/window.h"

namespace pmc::query {

using CyclesByPart = std::array<double, kLevel1Parts>;

struct WindowSplits {
  std::size_t cycles = 0;  ///< The event that is split, among the window's.
  std::string_view mode;   ///< "", ":u" or ":k".
  bool has_smt = false;
  /// By the names of module and container. Those that have too few samples are left out.
  std::map<std::pair<std::string_view, std::string_view>, CyclesByPart> modules;
  CyclesByPart machine{};  ///< With those too, if they have enough together.
};

/// Nothing if the window has no top-down events. Idle CPUs are left out.
std::optional<WindowSplits> split_window(const Window& window);

/// Whether an event is one that only such splits need.
bool is_auxiliary_event(std::string_view name);

}  // namespace pmc::query
