// SPDX-License-Identifier: GPL-2.0-or-later
// What metrics are derived from.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/stored.h"

namespace pmc::events {

/// With fewer samples than this behind a rate, it is uncertain by more than a third.
inline constexpr std::uint64_t kFewestMetricSamples = 30;

/// Events make a metric only with those of the same mode.
struct ModeName {
  std::string_view suffix;
  std::string_view label;
};
inline constexpr auto kModeNames =
    std::to_array<ModeName>({{"", ""}, {":u", " (user)"}, {":k", " (kernel)"}});

/// What one row (the machine, a module, a function) saw of one event.
struct Rate {
  std::string event;  ///< Event::name.
  double per_second = 0;
  std::optional<std::uint64_t> samples;  ///< Nothing if it was counted and not sampled.
  bool scaled = false;
  double deviation = 0;   ///< Its standard error.
  double resolution = 0;  ///< What one more sample would add to it.
  double seconds = 1;     ///< For how long the event counted.
  double missed = 0;      ///< The most that losses may have taken, as a part of it.
  double at_entry =
      0;  ///< The part of it that may have skidded in, and lies on a function's first instruction.
  bool unclocked = false;  ///< For some of its time it had no turn clock, so those that it has do not fit it.
  std::vector<double> batches;  ///< If known, its totals in some sets of windows, the same for every event.

  /// The standard error, as a part of the rate.
  [[nodiscard]] double error() const { return per_second > 0 ? deviation / per_second : 0; }
};

/// Null if there is none. `mode` is a ModeName's suffix.
const Rate* find_rate(std::span<const Rate> rates, std::string_view name, std::string_view mode);

/// The rate of what was sampled in `seconds`, which is above 0. `all` is what the event had in all rows.
Rate sampled_rate(std::string event, const Amount& amount, double seconds, const Amount& all = {});

}  // namespace pmc::events
