// SPDX-License-Identifier: GPL-2.0-or-later
// Waiting for descriptors, signals and other threads.
#pragma once

#include <csignal>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::os {

/// An epoll set that calls back. For one thread.
class Poller {
 public:
  Poller();

  /// `ready` is called while `fd` can be read, or has hung up. It may watch and forget.
  void watch(int fd, std::function<void()> ready = {});
  void forget(int fd);

  /// Waits until something is ready or the monotonic clock reaches `deadline`, and calls back.
  void wait(std::optional<Nanos> deadline);

 private:
  Fd epoll_;
  std::map<int, std::function<void()>> callbacks_;
};

/// Lets any thread make a descriptor readable.
class EventFd {
 public:
  EventFd();
  [[nodiscard]] int fd() const { return fd_.get(); }
  void notify() const;
  void clear() const;

 private:
  Fd fd_;
};

/// Turns signals into a descriptor. They stay blocked for good, also in threads that start later.
class Signals {
 public:
  struct Signal {
    int number = 0;
    bool from_terminal = false;  ///< If so, the rest of the process group has it too.
    pid_t sender = 0;
  };

  Signals(std::initializer_list<int> numbers);
  explicit Signals(const sigset_t& set);
  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] Signal take() const;

 private:
  Fd fd_;
};

}  // namespace pmc::os
