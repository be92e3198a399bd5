// SPDX-License-Identifier: GPL-2.0-or-later
// What must still be stored of the windows that could not be written.
#pragma once

#include <string>
#include <vector>

#include "base/model/window.h"

namespace pmc::store {

class PendingLosses {
 public:
  /// Returns how many samples the window held.
  std::uint64_t add(const Window& dropped, const std::string& reason);
  void add_markers(const std::vector<Marker>& markers);

  /// A window without counts or time: the counters, and the gaps, markers and late names that there was room
  /// for.
  [[nodiscard]] const Window& window() const { return pending_; }
  [[nodiscard]] bool any() const { return !pending_.gaps.empty(); }

 private:
  Window pending_;
};

}  // namespace pmc::store
