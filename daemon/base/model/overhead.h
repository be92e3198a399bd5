// SPDX-License-Identifier: GPL-2.0-or-later
// What profiling takes of the machine, and the rates in force.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pmc {

/// Shares are of all online CPUs, over the last 15 s.
struct Overhead {
  struct Rate {
    std::string event;
    std::uint32_t frequency = 0;  ///< One of these two is 0.
    std::uint64_t period = 0;
    bool lowered = false;
  };

  std::optional<double> cap;
  double daemon = 0;
  double symbolizer = 0;
  double interrupts = 0;
  bool estimated = false;  ///< The interrupts are not timed, but counted and given a calibrated cost.
  std::vector<Rate> rates;

  [[nodiscard]] double total() const { return daemon + symbolizer + interrupts; }
};

}  // namespace pmc
