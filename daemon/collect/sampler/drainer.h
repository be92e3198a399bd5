// SPDX-License-Identifier: GPL-2.0-or-later
// The draining thread's work: it empties the rings, rotates events, and times the windows.
#pragma once

#include <atomic>
#include <mutex>
#include <random>

#include "collect/aggregate/cpu_times.h"
#include "collect/markers/receiver.h"
#include "collect/overhead/cap.h"
#include "collect/sampler/backlog.h"
#include "collect/source/source.h"

namespace pmc::collect {

/// It never waits for the other threads or for a disk.
class Drainer {
 public:
  struct Timing {
    std::vector<std::uint32_t> turns{0};  ///< The rotation groups, in their order.
    Nanos rotate = 0;
    Nanos window = 0;
    std::optional<Nanos> first_window;  ///< Windows then grow, to a third of the time so far.
    bool may_linger = false;            ///< Whether rounds may be longer while the cap is tight.
    bool starts_command = false;
  };

  /// `cap` may be null.
  Drainer(source::Source& source, Backlog& backlog, Timing timing, overhead::Cap* cap);

  /// Starts the source, and returns the moment at which it did.
  SamplerAction start();
  /// Drains until stop(). Its last batch ends with a `stop` action, even if it throws.
  void run();

  // For any thread.
  void stop();
  void cut_soon();
  /// From now on, and for the open one, windows have their full length.
  void use_whole_windows() { whole_windows_ = true; }
  void mark(markers::Delivery delivery);

 private:
  void round(bool last);
  void take_markers(Batch& batch);
  void rotate(Batch& batch);
  void cut(SamplerAction action, Batch& batch);
  [[nodiscard]] Nanos window_ends() const;
  [[nodiscard]] Nanos next_turn(Nanos now);
  /// An action of that kind at `time`, or just after the last one if that is later.
  SamplerAction action_at(SamplerAction::Kind kind, Nanos time);

  source::Source& source_;
  Backlog& backlog_;
  Timing timing_;
  overhead::Cap* cap_;
  os::Poller poller_;
  os::EventFd wakeup_;
  aggregate::CpuClock cpu_clock_;
  std::minstd_rand jitter_{std::random_device()()};
  std::size_t turn_ = 0;
  Nanos started_ = 0;
  Nanos last_action_ = 0;
  std::size_t last_records_ = 0;  ///< Of the last round.
  Nanos last_round_ = 0;
  Nanos turn_ends_ = INT64_MAX;
  Nanos window_began_ = 0;

  std::atomic<bool> stopping_ = false;
  std::atomic<bool> cut_wanted_ = false;
  std::atomic<bool> whole_windows_ = false;
  std::size_t congested_markers_ = 0;  ///< Taken since the backlog became congested.
  std::mutex markers_mutex_;
  markers::Delivery markers_;
};

}  // namespace pmc::collect
