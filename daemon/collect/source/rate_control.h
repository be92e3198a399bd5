// SPDX-License-Identifier: GPL-2.0-or-later
// What a source's interrupts cost, and how it is made to take fewer.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/model/event.h"

namespace pmc::source {

/// Slowing never takes an event below this.
inline constexpr std::uint32_t kLeastFrequency = 19;
/// A rate falls in steps, two of which halve it. These take the highest frequency to the least.
inline constexpr unsigned kMostSteps = 28;
/// Events that follow threads have only every fourth step.
inline constexpr unsigned kThreadStride = 4;

/// What is left of a rate after so many steps.
double share_after(unsigned steps);
Event slowed(Event event, unsigned steps);

/// What an interrupt takes, apart from any time that the source measures.
struct InterruptCost {
  double each = 0;  ///< Nanoseconds.
  double per_byte = 0;
};

/// Totals since the source was made.
struct Interrupts {
  std::vector<std::uint64_t> by_event;
  std::uint64_t copied_bytes = 0;     ///< Of stacks, unless the handler is timed.
  std::optional<Nanos> handler_time;  ///< If the source measures it.
  Nanos program_time = 0;             ///< In the BPF program.
};

class RateControl {
 public:
  /// Samples the calling thread for some milliseconds.
  virtual InterruptCost calibrate() = 0;
  virtual Interrupts interrupts() = 0;
  /// Steps must be multiples of this.
  [[nodiscard]] virtual unsigned stride() const { return 1; }
  /// Samples an event so many steps below the rate in the settings, with weights that make up for it. Returns
  /// false if it could not, and then the rate stays.
  virtual bool slow_down(std::uint16_t event, unsigned steps) = 0;

 protected:
  ~RateControl() = default;
};

}  // namespace pmc::source
