// SPDX-License-Identifier: GPL-2.0-or-later
// How a row's branches or loads went.
#pragma once

#include <cstdint>
#include <optional>

#include "query/hit.h"

namespace pmc::query {

struct Outcomes {
  std::uint64_t known = 0;   ///< The operations of which the CPU said how they went.
  std::uint64_t missed = 0;  ///< Those that were mispredicted, or missed the level 1 cache.
  std::uint64_t timed = 0;   ///< The loads that have a latency,
  std::uint64_t cycles = 0;  ///< and the sum of it.
  double waited = 0;         ///< The same, with each load standing for its sample's weight.

  void add(const store::StoredOperation& operation);

  Outcomes& operator+=(const Outcomes& other) {
    known += other.known;
    missed += other.missed;
    timed += other.timed;
    cycles += other.cycles;
    waited += other.waited;
    return *this;
  }

  [[nodiscard]] std::optional<double> miss_share() const { return quotient(missed, known); }
  [[nodiscard]] std::optional<double> mean_latency() const { return quotient(cycles, timed); }
  [[nodiscard]] double latency_share(const Outcomes& all) const {
    return all.waited > 0 ? waited / all.waited : 0;
  }

 private:
  static std::optional<double> quotient(std::uint64_t part, std::uint64_t whole) {
    return whole == 0 ? std::nullopt : std::optional(static_cast<double>(part) / static_cast<double>(whole));
  }
};

}  // namespace pmc::query
