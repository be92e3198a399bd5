// SPDX-License-Identifier: GPL-2.0-or-later
// When perf takes a stack at only some switches, the waits without one are carried to their thread's next
// wait of about the same length that has one. Those are a fair draw from all such waits, so the shares of
// stacks have no bias, and each thread's total stays exact.
#pragma once

#include <map>
#include <tuple>

#include "collect/waits/hook.h"

namespace pmc::waits {

/// A longer wait is too rare to find another like it, and lasts long enough for its stack to be read.
inline constexpr Nanos kLongestCarriedWait = 64 * kMillisecond;

class CarriedWaits {
 public:
  /// A wait that was sampled, and has no stack.
  void carry(const EndedWait& ended);
  /// A wait that has one, sampled or not. Appends what was carried to it, if anything.
  void settle(const EndedWait& ended, std::vector<EndedWait>& waits);
  // These two append what can wait no longer, as of `now`. It goes to an earlier stack, if one is at hand.
  void give_up_thread(std::uint32_t tid, Nanos now, std::vector<EndedWait>& waits);
  void give_up_older(Nanos limit, Nanos now, std::vector<EndedWait>& waits);

 private:
  /// The thread, whether it was preempted, and the order of magnitude of the length.
  using Kind = std::tuple<std::uint32_t, bool, int>;
  struct Sum {
    Nanos began = 0;
    std::uint64_t ready = 0;  ///< A part of the weight.
    EndedWait last;           ///< With the weight of them all.
  };

  static Kind kind_of(const EndedWait& ended);
  static EndedWait as_one_wait(const Sum& sum, EndedWait like, Nanos now);

  EndedWait give_up(const Kind& kind, const Sum& sum, Nanos now);

  std::map<Kind, Sum> sums_;
  std::map<Kind, EndedWait> latest_;  ///< Recent waits that had a stack.
};

}  // namespace pmc::waits
