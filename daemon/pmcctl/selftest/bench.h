// SPDX-License-Identifier: GPL-2.0-or-later
// The known work, sized for one CPU.
#pragma once

#include <array>
#include <cstdint>

#include "base/model/basics.h"
#include "pmcctl/selftest/verdict.h"

namespace pmc::selftest {

/// How the turns are shared among the three loops.
inline constexpr std::array<unsigned, 3> kTenths = {6, 3, 1};

class Bench {
 public:
  /// Finds how many turns take `duration` on `cpu`.
  Bench(unsigned cpu, Nanos duration);

  [[nodiscard]] unsigned cpu() const { return cpu_; }
  [[nodiscard]] Nanos duration() const { return duration_; }
  [[nodiscard]] std::uint64_t turns() const { return 10 * tenth_; }

  /// The word that the loops load.
  [[nodiscard]] const std::uint64_t* loaded_word() const { return words_.data(); }

  /// Runs each loop in turn on the calling thread, and returns the CPU time that they took.
  Nanos run() const;  // NOLINT(modernize-use-nodiscard)

 private:
  unsigned cpu_;
  Nanos duration_;
  std::uint64_t tenth_;
  mutable std::array<std::uint64_t, 2> words_{};
};

/// A check that `measured` is within that share of `expected`.
Check near(std::string name, double measured, double expected, double tolerance);

struct Way {
  std::string_view source;
  std::string_view backend;
  bool by_clock = false;  ///< Samples time, not hardware events.
  bool branches = false;  ///< Samples carry the last branches.
};

// These throw Error, and leave the trial broken if sampling had begun.
/// Counts events one at a time, as `pmcctl stat` does.
void try_counting(const Bench& bench, const Way& way, Trial& trial);
/// Samples the work, as `pmcctl record` does.
void try_sampling(const Bench& bench, const Way& way, Trial& trial);

/// Checks what the CPU records beside samples.
void try_branches(const Bench& bench, const Way& way, Trial& trial);
void try_precision(const Bench& bench, const Way& way, Trial& trial);

}  // namespace pmc::selftest
