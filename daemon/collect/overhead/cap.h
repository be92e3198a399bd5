// SPDX-License-Identifier: GPL-2.0-or-later
// Measures what a sampler takes of the machine, and keeps that within --max-overhead.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "base/model/overhead.h"
#include "code/worker/client.h"
#include "collect/overhead/governor.h"
#include "collect/source/rate_control.h"

namespace pmc::overhead {

class Cap : NonCopyable {
 public:
  /// Without a `share` of the machine it only measures. It calibrates the source, which has not been started.
  Cap(source::RateControl& source, const std::vector<Event>& events, std::optional<double> share);

  /// For the draining thread, in each round.
  void tick(source::RateControl& source, Nanos now);

  // For any thread.

  /// The threads that count samples have taken so much CPU time so far.
  void note_counting(Nanos cpu_time) { counting_ = cpu_time; }
  /// Whether a user's next file may be read or copied, after so much time has lately gone on that user's.
  [[nodiscard]] bool admits_work(Nanos lately) const;
  /// Whether files are to be opened only when they are sampled. Most processes never are, at a low rate.
  [[nodiscard]] bool is_thrifty(bool with_new_files) const {
    return with_new_files ? spent_ : slowed_lately_;
  }
  /// Sampling is ending, so all work is admitted.
  void lift() { lifted_ = true; }
  [[nodiscard]] Overhead overhead() const;

 private:
  /// Running totals, of CPU time but for the first two.
  struct Reading {
    Nanos time = 0;
    std::int64_t samples = 0;
    Nanos capacity = 0;  ///< Of all online CPUs.
    Nanos daemon = 0;
    Nanos draining_and_counting = 0;  ///< A part of the daemon's.
    Nanos symbolizer = 0;
    Nanos interrupts = 0;
  };
  struct EventState {
    Event asked;
    unsigned steps = 0;
    std::uint64_t interrupts = 0;
    double usual_rate = 0;  ///< Of samples on a CPU at the period that was asked for, smoothed.
  };

  Reading read(source::RateControl& source, Nanos now);
  [[nodiscard]] unsigned most_steps(const EventState& event) const;
  void steer(source::RateControl& source, const Reading& before, const Reading& now);
  void publish();

  const source::InterruptCost cost_;
  const unsigned stride_;
  std::vector<EventState> events_;
  std::optional<double> share_;
  std::optional<Governor> governor_;
  bool estimated_ = true;
  std::int64_t cpus_ = 1;
  Nanos count_cpus_at_ = 0;
  std::deque<Reading> readings_;  ///< They cover kCapSpan.
  const code::WorkerClient workers_;
  std::atomic<Nanos> counting_ = 0;
  /// Work waits once the daemon and the symbolizer have taken this much in all, unless its user has had less
  /// than the assured time.
  std::atomic<Nanos> limit_ = INT64_MAX;
  std::atomic<Nanos> assured_ = 0;
  Nanos slowed_at_ = INT64_MIN;  ///< The last time at which the rate was low.
  std::atomic<bool> slowed_lately_ = false;
  std::atomic<bool> spent_ = false;
  std::atomic<bool> lifted_ = false;
  mutable std::mutex mutex_;
  Overhead published_;
};

}  // namespace pmc::overhead
