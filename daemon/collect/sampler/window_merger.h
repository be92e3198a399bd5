// SPDX-License-Identifier: GPL-2.0-or-later
// Live views cut the sampler's windows short. This merges the pieces again for the store.
#pragma once

#include <optional>

#include "base/model/window.h"

namespace pmc::collect {

/// For the windows of one sampler, in their order.
class WindowMerger {
 public:
  /// Returns a window that is due for the store: it has lasted `length`, is full, or a mark ends it.
  std::optional<Window> add(Window piece, Nanos length);
  /// What it still holds.
  std::optional<Window> flush();

  /// When the pieces that it holds began, on the monotonic clock.
  [[nodiscard]] std::optional<Nanos> open_since() const;

 private:
  std::optional<Window> open_;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::collect
