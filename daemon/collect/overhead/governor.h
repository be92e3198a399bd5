// SPDX-License-Identifier: GPL-2.0-or-later
// Chooses how far to slow sampling, so that profiling stays within a share of the machine. It reads no clock.
#pragma once

#include <deque>

#include "base/model/basics.h"

namespace pmc::overhead {

/// The cap holds over any stretch of this length.
inline constexpr Nanos kCapSpan = 15 * kSecond;
/// What is spent in this time on reading processes and their files is not made up for afterwards.
inline constexpr Nanos kStartUp = 5 * kSecond;

/// What was spent in one short stretch, each as a share of the machine during it.
struct Spending {
  Nanos duration = 0;
  double sampling = 0;  ///< Interrupts, draining and counting. They follow the rate at once.
  double other = 0;     ///< Symbols, the store and queries. They come in bursts.
};

/// It aims well below the cap, which leaves room for a burst. Sampling then gives up as much as bursts have
/// taken in the last kCapSpan. The rate falls at once, and rises by one stride at a time.
class Governor {
 public:
  /// `cap` is a share of the machine. Steps are those of source::slowed().
  Governor(double cap, unsigned stride) : cap_(cap), stride_(stride) {}

  /// Takes what was spent at the steps that it gave last, and gives the next: at most `most_steps`.
  unsigned steer(const Spending& spending, unsigned most_steps);
  /// The steps that it gave could not be taken, and these are still in force.
  void stay_at(unsigned steps) { steps_ = steps; }
  /// The share of the machine that may yet be taken in this kCapSpan, with a margin. It may be negative.
  [[nodiscard]] double room() const;

 private:
  struct Stretch {
    Nanos duration = 0;
    double all = 0;
    double unplanned = 0;  ///< All but what sampling was allowed.
  };
  /// The mean over kCapSpan, of which start-up counts as nothing.
  [[nodiscard]] double mean(double Stretch::*share) const;

  double cap_;
  unsigned stride_;
  unsigned steps_ = 0;
  Nanos elapsed_ = 0;
  Nanos changed_at_ = 0;
  double allowance_ = 0;
  double usual_ = 0;  ///< What sampling would take at the full rate, smoothed.
  std::deque<Stretch> recent_;
  Nanos recent_duration_ = 0;
};

}  // namespace pmc::overhead
