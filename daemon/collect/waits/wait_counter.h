// SPDX-License-Identifier: GPL-2.0-or-later
// Turns waits into samples: each moment once, in the window that it lay in, and under its reason.
#pragma once

#include <random>
#include <unordered_map>

#include "base/model/wait.h"
#include "collect/waits/hook.h"

namespace pmc::waits {

class WaitCounter {
 public:
  explicit WaitCounter(std::uint16_t event, std::uint32_t seed = std::random_device()())
      : event_(event), random_(seed) {}

  /// Where a wait is divided, and where counting ends.
  struct Limits {
    Nanos period = 0;
    std::vector<Nanos> cuts;  ///< Ascending. A sample of that very time is in the window that ends.
    Nanos end = INT64_MAX;
  };

  /// A wait that a hook has sampled, less the part that has been counted while it lasted.
  void add_ended(EndedWait ended, Wait reason, const Limits& limits, std::vector<Record>& records);
  /// A wait that goes on, up to its `until`.
  void add_lasting(EndedWait lasting, Wait reason, const Limits& limits, std::vector<Record>& records);
  /// Forgets the threads of which that was true at the last call. Their last waits have come by now.
  void forget(const std::function<bool(std::uint32_t tid)>& is_gone);

 private:
  struct Mark {
    Nanos time = 0;
    Nanos ran = 0;
  };
  struct Thread {
    Nanos counted_until = 0;
    std::array<double, 2> credits{};  ///< Towards a sample of blocked time, and one of ready time.
    Mark older;                       ///< Its CPU time is judged from here.
    Mark newer;
    bool is_gone = false;
  };

  Thread& thread_of(const EndedWait& ended);
  static bool has_hardly_run(Thread& thread, const pmcs_wait& wait);

  std::uint16_t event_;
  std::minstd_rand random_;
  std::unordered_map<std::uint32_t, Thread> threads_;
};

}  // namespace pmc::waits
