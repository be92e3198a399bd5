// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel has no counter of time off a CPU, so stat adds up samples of it, on a thread of its own.
#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "collect/source/source.h"

namespace pmc::counting {

class WaitTotal : NonCopyable {
 public:
  /// It counts from now on, or from the exec if the scope says so. Throws Error.
  WaitTotal(Event event, source::Scope scope);
  ~WaitTotal();

  /// Up to now, with the threads that are still waiting. It takes some milliseconds. Throws Error.
  std::uint64_t read();
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Request {
    Nanos time = 0;
    std::promise<std::uint64_t> total;
  };

  void run();
  /// Adds what the source has to `total_`, or to `later_` if it is after that time.
  void drain(Nanos until);
  void answer(Request& request);

  const source::Scope scope_;
  std::unique_ptr<source::Source> source_;
  std::vector<std::string> notes_;
  os::Poller poller_;
  os::EventFd wakeup_;
  std::uint64_t total_ = 0;
  std::uint64_t later_ = 0;

  std::mutex mutex_;
  std::optional<Request> request_;
  std::exception_ptr failure_;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace pmc::counting
