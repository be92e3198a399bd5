// SPDX-License-Identifier: GPL-2.0-or-later
#include "counting/session.h"

#include <algorithm>
#include <csignal>

#include "os/clock.h"

namespace pmc::counting {

std::vector<std::string> Between::environment() const {
  return {"PMCSAMPLE_REGION_BEGIN=" + begin, "PMCSAMPLE_REGION_END=" + end};
}

Session::Session(const Counters& counters, Schedule schedule, os::Child* child, markers::Receiver* receiver)
    : counters_(&counters),
      schedule_(std::move(schedule)),
      child_(child),
      receiver_(receiver),
      start_(counters.read()),
      regions_(start_.events.size()),
      reported_(regions_.total(start_)) {}

Stretch Session::run(const std::vector<std::uint32_t>& pids,
                     const std::function<void(const Stretch&)>& report) {
  const os::Signals signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  poller_.watch(signals.fd(), [&] {
    const os::Signals::Signal signal = signals.take();
    if (child_ == nullptr) over_ = true;
    if (child_ != nullptr && !signal.from_terminal) kill(child_->pid(), signal.number);
  });
  if (receiver_ != nullptr) {
    poller_.watch(receiver_->fd(), [this] { receiver_->drain([this](const Marker& m) { take_marker(m); }); });
  }
  watch_processes(pids);

  start_ = counters_->read();
  const Nanos began = os::monotonic_now();
  if (!schedule_.between) regions_.begin(start_);
  if (child_ != nullptr) child_->release();

  const Nanos last = schedule_.duration ? began + *schedule_.duration : INT64_MAX;
  Nanos next = schedule_.interval ? began + *schedule_.interval : INT64_MAX;
  while (!over_) {
    const Nanos deadline = std::min(next, last);
    poller_.wait(deadline == INT64_MAX ? std::nullopt : std::optional(deadline));
    const Nanos now = os::monotonic_now();
    over_ = over_ || now >= last;
    if (over_ || now < next || !schedule_.interval) continue;
    report(cut());
    next += ((now - next) / *schedule_.interval + 1) * *schedule_.interval;
  }
  return cut();
}

void Session::watch_processes(const std::vector<std::uint32_t>& pids) {
  if (child_ != nullptr) {
    poller_.watch(child_->exit_fd(), [this] { over_ = true; });
    return;
  }
  for (const std::uint32_t pid : pids) {
    os::Fd process = os::watch_process(static_cast<pid_t>(pid));
    if (!process) continue;
    ++alive_;
    poller_.watch(process.get(), [this, fd = process.get()] {
      over_ = over_ || --alive_ == 0;
      poller_.forget(fd);
    });
    processes_.push_back(std::move(process));
  }
  over_ = !pids.empty() && alive_ == 0;
}

// The sender sleeps until this returns, so its own counts stand still, however late we are.
void Session::take_marker(const Marker& marker) {
  if (!marker.trusted || !schedule_.between) return;
  if (marker.name == schedule_.between->begin) regions_.begin(counters_->read());
  if (marker.name == schedule_.between->end) regions_.end(counters_->read());
}

Stretch Session::cut() {
  const Readings now = counters_->read();
  const Readings total = regions_.total(now);
  Stretch stretch{.end = now.duration - start_.duration, .readings = total - reported_};
  if (schedule_.between) {
    stretch.regions = regions_.begun();
    stretch.unfinished = regions_.inside();
  }
  reported_ = total;
  return stretch;
}

}  // namespace pmc::counting
