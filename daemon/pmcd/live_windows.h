// SPDX-License-Identifier: GPL-2.0-or-later
// The latest windows, as they were cut, for as long as `pmcctl top` or a request over HTTP follows them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "base/os/poller.h"
#include "store/scan.h"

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

  /// Waits for the windows of the next `length` of time. Throws Error.
  std::shared_ptr<store::Scan> capture(Nanos length, const std::function<bool()>& abandoned);

  os::EventFd cut_wanted;  ///< Notified by those who want the open window to end now.
  std::atomic<bool> sampling = false;

 private:
  /// The first packed window that starts at `start` or later; empty if none came in time.
  std::string wait_for(Nanos start, Nanos patience);

  std::atomic<Nanos> expires_ = 0;
  std::atomic<Nanos> newest_ = 0;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::map<Nanos, std::string> packed_;
  std::size_t bytes_ = 0;
  Nanos last_dropped_ = 0;
};

}  // namespace pmc::pmcd
