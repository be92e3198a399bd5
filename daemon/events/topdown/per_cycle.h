// SPDX-License-Identifier: GPL-2.0-or-later
// One row's events for each of its cycles, and figures from them with their margins.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/model/slots.h"
#include "events/rate.h"
#include "events/topdown/family.h"

namespace pmc::events::topdown {

class PerCycle {
 public:
  /// `mode` is "", ":u" or ":k". The rates and the family must outlive it.
  PerCycle(std::span<const Rate> rates, std::string_view mode, const Family& family);

  /// Nothing if it needs an event that was not measured, or in whose turns the row had fewer samples of
  /// cycles than `fewest`. In the expression, the rate of `cycles` is 1.
  [[nodiscard]] std::optional<Estimate> estimate(const Expression& expression, std::uint64_t fewest) const;

  /// Whether that term or portable event counted at all.
  [[nodiscard]] bool has(std::string_view name) const;

 private:
  struct Measured {
    std::string_view name;
    std::size_t rate = 0;
    std::vector<std::size_t> clocks;  ///< What it is divided by: its turn clocks, or else cycles.
    std::uint64_t clock_samples = 0;
  };
  class Evaluation;

  void allow_for_variation(const Measured& event);

  std::span<const Rate> rates_;
  const Family* family_;
  std::vector<Measured> events_;
  std::vector<Estimate> inputs_;  ///< By rate.
};

}  // namespace pmc::events::topdown
