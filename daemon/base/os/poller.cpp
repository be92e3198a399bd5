// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/poller.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"

namespace pmc::os {
namespace {

int or_throw(int result, const std::string& call) {
  if (result < 0) throw Error(call + " failed: " + error_text(errno), "check the limits in ulimit -a");
  return result;
}

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

}  // namespace

Poller::Poller() : epoll_(or_throw(epoll_create1(EPOLL_CLOEXEC), "epoll_create")) {}

void Poller::watch(int fd, std::function<void()> ready) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
  or_throw(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
  callbacks_[fd] = std::move(ready);
}

void Poller::forget(int fd) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  callbacks_.erase(fd);
}

void Poller::wait(std::optional<Nanos> deadline) {
  int timeout = -1;
  if (deadline) {
    const Nanos left = std::clamp<Nanos>(*deadline - monotonic_now(), 0, kDay);
    timeout = static_cast<int>((left + kMillisecond - 1) / kMillisecond);
  }
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  for (int i = 0; i < count; ++i) {
    const auto found = callbacks_.find(events.at(i).data.fd);
    if (found == callbacks_.end() || !found->second) continue;
    const std::function<void()> ready = found->second;  // A copy, as it may forget itself.
    ready();
  }
}

EventFd::EventFd() : fd_(or_throw(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void EventFd::notify() const {
  eventfd_write(fd_.get(), 1);
}

void EventFd::clear() const {
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

Signals::Signals(std::initializer_list<int> numbers) : Signals(set_of(numbers)) {}

Signals::Signals(const sigset_t& set) {
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_.reset(or_throw(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

Signals::Signal Signals::take() const {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) < 0) return {};
  return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL, static_cast<pid_t>(info.ssi_pid)};
}

}  // namespace pmc::os
