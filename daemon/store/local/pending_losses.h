// SPDX-License-Identifier: GPL-2.0-or-later
// What is owed to the store for the windows that could not be written.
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

  /// A window without counts or time: the losses, the gaps, and the markers that there was room for.
  [[nodiscard]] const Window& owed() const { return owed_; }
  [[nodiscard]] bool any() const { return !owed_.gaps.empty(); }

 private:
  Window owed_;
};

}  // namespace pmc::store
