// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/stall.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/os/clock.h"

namespace pmc::os {
namespace {

/// It is ignored by default, and is not among those that are relayed to a command.
constexpr int kInterruption = SIGURG;
constexpr Nanos kWriteSlice = 100 * kMillisecond;

std::atomic<bool> is_ending = false;
std::atomic<int> first_given_up = -1;

bool is_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return is_ending || std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGQUIT, SIGHUP}, [&](int number) {
           struct sigaction action {};
           sigaction(number, nullptr, &action);
           return sigismember(&pending, number) == 1 && (number == SIGINT || action.sa_handler != SIG_IGN);
         });
}

/// Gives up after `patience` without progress, if `is_hurried()` has held for the last quarter of that time.
/// A signal that is only on its way to a command is pending for less.
template <typename Condition>
bool write_patiently(int fd, std::string_view bytes, Nanos patience, Condition is_hurried) {
  int error = 0;
  {
    const Interrupter interrupter(kWriteSlice);
    for (Nanos progress = monotonic_now(), calm = progress; !bytes.empty() && error == 0;) {
      const ssize_t put = write(fd, bytes.data(), bytes.size());
      if (put < 0 && errno != EINTR && errno != EAGAIN) error = errno;
      // Somebody who shares the pipe may have made it non-blocking.
      if (pollfd room{fd, POLLOUT, 0}; put < 0 && errno == EAGAIN) poll(&room, 1, kWriteSlice / kMillisecond);
      if (put > 0) bytes.remove_prefix(static_cast<std::size_t>(put));
      const Nanos now = monotonic_now();
      if (put > 0) progress = now;
      if (put > 0 || !is_hurried()) {
        calm = now;
      } else if (error == 0 && now - progress >= patience && now - calm >= patience / 4) {
        error = ETIMEDOUT;
      }
    }
  }
  errno = error;
  return error == 0;
}

}  // namespace

Interrupter::Interrupter(Nanos period) {
  struct sigaction action {};  // Without SA_RESTART.
  action.sa_handler = [](int) {};
  sigaction(kInterruption, &action, nullptr);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, kInterruption);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kInterruption;
  event._sigev_un._tid = gettid();  // The C library has no other name for this field.
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
  timer_ = timer;
  const timespec interval{period / kSecond, period % kSecond};
  const itimerspec setting{interval, interval};
  timer_settime(timer, 0, &setting, nullptr);
}

Interrupter::~Interrupter() {
  if (timer_) timer_delete(*timer_);
}

void begin_ending() {
  is_ending = true;
}

bool write_to_reader(int fd, std::string_view bytes) {
  errno = ETIMEDOUT;
  if (fd == first_given_up) return false;
  // The first reader gets a second. Standard error often leads to the same one, so later ones get a slice.
  const bool written = write_patiently(fd, bytes, first_given_up < 0 ? kSecond : 0, is_to_end);
  if (int none = -1; !written && errno == ETIMEDOUT) first_given_up.compare_exchange_strong(none, fd);
  return written;
}

bool offer_to_reader(int fd, std::string_view bytes) {
  return write_patiently(fd, bytes, 0, [] { return true; });
}

}  // namespace pmc::os
