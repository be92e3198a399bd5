// SPDX-License-Identifier: GPL-2.0-or-later
// The latest windows, as they were cut, for as long as `pmcctl top` or a request over HTTP follows them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/model/window.h"
#include "base/os/poller.h"

namespace pmc::pmcd {

/// For any thread. A window is known by its start on the monotonic clock.
class LiveWindows {
 public:
  /// Windows are kept for a while after each call, and otherwise ignored.
  void renew();
  /// It never waits for a reader.
  void offer(const Run& run, const Window& window);

  /// Answers the request "live START OFFSET", and no other. The answer is about the first window that starts
  /// at START or later: a line with its start and its size, and then some of what raw::pack_window() made of
  /// it, from OFFSET if it starts at START and else from 0. It is empty if there is no such window.
  std::optional<std::string> part(const std::string& request);

  /// Passes on the windows of the next `length` of time as they come, while `take` returns true. Throws
  /// Error.
  void capture(Nanos length, const std::function<bool()>& abandoned,
               const std::function<bool(std::string_view packed)>& take);

  [[nodiscard]] bool sampling() const { return sampling_; }
  /// When sampling stops, the windows that no capture waits for are dropped.
  void set_sampling(bool sampling);

  os::EventFd cut_wanted;  ///< Notified by those who want the open window to end now.

 private:
  struct Piece {
    Nanos from = 0;
    Nanos to = 0;
    std::shared_ptr<const std::string> packed;
  };

  /// The first window that starts at `start` or later, if one comes in time.
  std::optional<Piece> wait_for(Nanos start, Nanos patience);
  void follow(Nanos length, const std::function<bool()>& abandoned,
              const std::function<bool(std::string_view packed)>& take);
  void end_capture();
  /// With the mutex held.
  void drop_if_unwanted();

  std::atomic<bool> sampling_ = false;
  std::atomic<Nanos> expires_ = 0;
  std::atomic<Nanos> newest_ = 0;
  std::mutex mutex_;
  std::condition_variable offered_;
  int captures_ = 0;
  std::map<Nanos, Piece> pieces_;
  std::size_t bytes_ = 0;
  Nanos last_dropped_ = 0;
};

}  // namespace pmc::pmcd
