// SPDX-License-Identifier: GPL-2.0-or-later
// Makes up for what an event misses while the kernel throttles it.
//
// The kernel stops a throttled event until the CPU's next tick, and the counter with it. So the
// events of that pause are estimated, as the time for which a thread ran in it times a rate, and are
// added to the weight of that thread's next sample. The rate is the thread's own where a second
// counter tells it, and else that of the stream's last samples.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/model/record.h"

namespace pmc::source {

/// Tracks the throttling of one stream. It must be told of things in the order of the CPU's ring.
class ThrottleTracker {
 public:
  struct Traits {
    enum class Rate : std::uint8_t {
      measured,  ///< By the last few samples.
      clock,     ///< One event a nanosecond, on an idle CPU too.
      none,      ///< Weights are to be left alone.
    };
    Rate rate = Rate::none;
    bool follows_thread = false;
    Nanos tick = 0;
    /// Of a timer that leaves the CPU with its thread. It counts this much of a pause by itself.
    Nanos timer_period = 0;
  };
  /// What has the CPU. `other` is code that the stream does not sample.
  enum class Running : std::uint8_t { code, idle, other };

  ThrottleTracker() = default;
  explicit ThrottleTracker(const Traits& traits) : traits_(traits) {}

  /// The sample that causes a throttle comes after the throttle's record.
  void throttle(Nanos time);
  void unthrottle(Nanos time);
  void switch_to(Running running, std::uint32_t tid, Nanos time);
  /// Gives the counted rate of the thread that runs in the pause, after the sample or switch that shows it.
  void use_rate(std::optional<double> counted);
  /// The stream was turned off. Records from before that may still follow.
  void turned_off(Nanos time) { turned_off_ = time; }
  /// Adds the missed events to the sample's weight. `last_switch` is the last one known on its CPU.
  void weigh(Sample& sample, Nanos last_switch);

  [[nodiscard]] bool paused() const { return began_ != 0; }
  /// Whether this pause is one of many, and not just a frequency's period catching up.
  [[nodiscard]] bool persistent() const;
  /// Returns the time for which it was throttled since the last call.
  Nanos take_throttled_time(Nanos time);

 private:
  struct Missed {
    double events = 0;
    Nanos since = 0;
  };

  void charge(Nanos time);
  void add_missed(double events);
  double take_missed(const Sample& sample);
  [[nodiscard]] double rate() const;

  Traits traits_;
  Nanos began_ = 0;    ///< The pause; 0 if there is none.
  Nanos charged_ = 0;  ///< It is accounted for up to here.
  Nanos turned_off_ = 0;
  bool cause_due_ = false;  ///< The sample that began the pause is yet to come.
  Running running_ = Running::code;
  std::uint32_t running_tid_ = 0;

  Nanos counting_since_ = 0;  ///< The last sample, or the end of the last pause.
  double recent_events_ = 0;
  double recent_time_ = 0;
  double burst_events_ = 0;  ///< Of the samples since the last pause or switch, within a tick.
  double burst_time_ = 0;
  std::optional<double> counted_rate_;
  unsigned streak_ = 0;  ///< Pauses in close succession.

  Nanos throttled_ = 0;
  std::map<std::uint32_t, Missed> missed_by_thread_;
  double missed_in_idle_ = 0;
};

}  // namespace pmc::source
