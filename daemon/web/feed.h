// SPDX-License-Identifier: GPL-2.0-or-later
// Hands windows, as they are cut, to the requests that wait for them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>

#include "base/model/window.h"
#include "base/os/poller.h"

namespace pmc::web {

/// For any thread. Offering a window never waits for a reader.
class Feed {
 public:
  struct Piece {
    Run run;
    Window window;
  };

  /// Gets the windows that are offered while it exists.
  class Tap {
   public:
    explicit Tap(Feed& feed);
    Tap(const Tap&) = delete;
    Tap& operator=(const Tap&) = delete;
    ~Tap();

    /// Null if none came in time. Throws Error if it has fallen too far behind.
    std::shared_ptr<const Piece> next(Nanos patience);

   private:
    friend class Feed;
    Feed& feed_;
    std::deque<std::shared_ptr<const Piece>> waiting_;
    std::size_t entries_ = 0;
    bool overrun_ = false;
  };

  void offer(const Run& run, const Window& window);

  /// Rung by those who want the open window to end now.
  os::EventFd cut_wanted;
  std::atomic<bool> sampling = false;

 private:
  std::mutex mutex_;
  std::condition_variable offered_;
  std::list<Tap*> taps_;
};

}  // namespace pmc::web
