// SPDX-License-Identifier: GPL-2.0-or-later
// A hook costs something at every switch, however few it samples. Under a cap it therefore rests whenever it
// has spent its part, and the event's rate is over the time for which it was on.
#pragma once

#include <algorithm>

#include "base/model/basics.h"

namespace pmc::waits {

class HookBudget {
 public:
  /// `cpus` is the cap, in CPUs.
  explicit HookBudget(double cpus) : rate_(cpus * kPartOfCap), balance_(full()) {}

  /// The hook has taken `spent` in the last `elapsed`.
  void account(Nanos elapsed, Nanos spent) {
    balance_ = std::min(full(), balance_ + rate_ * static_cast<double>(elapsed) - static_cast<double>(spent));
  }
  [[nodiscard]] bool is_spent() const { return balance_ < 0; }
  [[nodiscard]] bool has_recovered() const { return balance_ >= full(); }

 private:
  static constexpr double kPartOfCap = 0.3;
  /// Each start has every thread looked at again, so a rest is at least this long.
  static constexpr Nanos kLeastRest = 5 * kSecond;

  [[nodiscard]] double full() const { return rate_ * kLeastRest; }

  double rate_;
  double balance_;
};

}  // namespace pmc::waits
