// SPDX-License-Identifier: GPL-2.0-or-later
// What must still be stored of the windows that could not be written.
#pragma once

#include <string>
#include <vector>

#include "base/model/window.h"

namespace pmc::store {

class PendingLosses {
 public:
  PendingLosses() = default;
  /// Goes on from the window() of an earlier one.
  explicit PendingLosses(Window pending) : pending_(std::move(pending)) {}

  /// Returns how many samples the window held.
  std::uint64_t add(const Window& dropped, const std::string& reason);
  void add_markers(const std::vector<Marker>& markers);

  /// A window without counts or time: the counters, and the gaps, markers, late names and late frames that
  /// there was room for.
  [[nodiscard]] const Window& window() const { return pending_; }
  [[nodiscard]] bool any() const { return !pending_.gaps.empty(); }

 private:
  void add_late_code(const Window& dropped);

  Window pending_;
  std::size_t pending_name_bytes_ = 0;
};

}  // namespace pmc::store
