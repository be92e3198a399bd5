// SPDX-License-Identifier: GPL-2.0-or-later
// Opens counters again where the kernel has ended them: on a CPU that went offline and came back, and in
// a process that ran a setuid or setgid program.
#pragma once

#include <optional>
#include <unordered_map>

#include "collect/source/orderer.h"
#include "collect/source/sideband.h"
#include "pmcctl/stat/counters.h"

namespace pmc::counting {

class CounterWatch {
 public:
  /// It does nothing unless this user may count the whole machine. Throws Error.
  CounterWatch(Counters& counters, const source::Scope& scope);

  /// Makes `poller` wake when there may be something to do.
  void wake(os::Poller& poller);
  /// Call it after each wait, and at least this often. Throws Error.
  void update();
  static constexpr Nanos kInterval = kSecond;

  /// Whether it has had to join a process that was already running.
  [[nodiscard]] bool rejoined() const { return rejoined_; }

 private:
  struct Process {
    std::size_t threads = 0;    ///< That perf has not seen end.
    Nanos uncounted_from = 0;   ///< From then it had no counters,
    Nanos uncounted_until = 0;  ///< and by then it had them again.
  };

  void follow(const Record& record);
  void rejoin(std::uint32_t pid, Nanos uncounted_from);

  Counters* counters_;
  std::optional<source::Sideband> sideband_;
  source::Orderer orderer_;
  std::unordered_map<std::uint32_t, Process> processes_;
  bool rejoined_ = false;
};

}  // namespace pmc::counting
