// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/session.h"

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/process_end.h"

namespace pmc::counting {

std::vector<std::string> Between::environment() const {
  return {"PMCSAMPLE_REGION_BEGIN=" + begin, "PMCSAMPLE_REGION_END=" + end};
}

Session::Session(Counters& counters, const source::Scope& scope, Schedule schedule, os::Child* child,
                 markers::Receiver* receiver)
    : counters_(&counters),
      pids_(scope.pids),
      schedule_(std::move(schedule)),
      child_(child),
      receiver_(receiver),
      watch_(counters, scope),
      start_(counters.read_counters()),
      regions_(start_.events.size()),
      reported_(regions_.total(start_)) {}

Stretch Session::run(os::SignalRelay& signals, const std::function<void(const Stretch&)>& report) {
  signals.watch(poller_, [this] { over_ = true; });
  watch_.wake(poller_);
  if (receiver_ != nullptr) {
    poller_.watch(receiver_->fd(), [this] { receiver_->drain([this](const Marker& m) { take_marker(m); }); });
  }
  if (child_ == nullptr) watch_processes();

  start_ = counters_->read_counters();
  const Nanos began = os::monotonic_now();
  if (!schedule_.between) regions_.begin(start_);
  if (child_ != nullptr) child_->release();

  const Nanos last = schedule_.duration ? began + *schedule_.duration : INT64_MAX;
  Nanos next = schedule_.interval ? began + *schedule_.interval : INT64_MAX;
  while (!over_) {
    poller_.wait(std::min({next, last, os::monotonic_now() + CounterWatch::kInterval}));
    watch_.update();
    const Nanos now = os::monotonic_now();
    over_ = over_ || now >= last;
    if (over_ || now < next || !schedule_.interval) continue;
    report(cut());
    next += ((now - next) / *schedule_.interval + 1) * *schedule_.interval;
  }
  return cut();
}

void Session::watch_processes() {
  for (const std::uint32_t pid : pids_) {
    os::Fd process = os::watch_process(static_cast<pid_t>(pid));
    if (!process) continue;
    ++alive_;
    poller_.watch(process.get(), [this, fd = process.get()] {
      over_ = over_ || --alive_ == 0;
      poller_.forget(fd);
    });
    processes_.push_back(std::move(process));
  }
  over_ = !pids_.empty() && alive_ == 0;
}

// The sender sleeps until this returns, so its own counts stand still, however late we are.
void Session::take_marker(const Marker& marker) {
  if (!marker.trusted || !schedule_.between) return;
  if (marker.name == schedule_.between->begin) regions_.begin(counters_->read_counters());
  if (marker.name == schedule_.between->end) regions_.end(counters_->read_counters());
}

Stretch Session::cut() {
  const Readings now = schedule_.between ? counters_->read_counters() : counters_->read();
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
