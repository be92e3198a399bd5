// SPDX-License-Identifier: GPL-2.0-or-later
// Holds `pmcctl mark` until the window that its marker ends is stored.
#pragma once

#include <deque>
#include <mutex>

#include "collect/markers/delivery.h"

namespace pmc::markers {

/// For any thread.
class Receipts : NonCopyable {
 public:
  ~Receipts() { abandon(); }

  /// Takes over the receipts of a delivery that is on its way to a sampler.
  Delivery hold(Delivery delivery);
  /// Answers the senders of a window's markers.
  void answer(const std::vector<Marker>& markers, bool stored);
  /// Tells all who still wait that their markers were not stored.
  void abandon();

 private:
  std::mutex mutex_;
  std::deque<Receipt> owed_;  ///< The oldest first.
};

}  // namespace pmc::markers
