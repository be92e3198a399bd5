// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/daemon.h"

#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <csignal>

#include "base/os/clock.h"
#include "base/os/heap.h"
#include "base/text/escape.h"
#include "code/symbolizer.h"
#include "pmcd/readers.h"
#include "pmcsample/marker.h"
#include "present/run_reports.h"

namespace pmc::pmcd {
namespace {

/// However many people watch, and however long the store's windows are.
constexpr Nanos kShortestLivePiece = 400 * kMillisecond;
constexpr Nanos kLongestPieceForMetrics = 10 * kSecond;
constexpr Nanos kLongestPublishingPause = 5 * kSecond;

/// The folder is checked once in a window, within these bounds.
constexpr Nanos kShortestCheckPause = 100 * kMillisecond;
constexpr Nanos kLongestCheckPause = kSecond;

const std::string& local_folder(const std::string& dir) {
  store::refuse_network_filesystem(dir);
  return dir;
}

void log_debuginfod(const Settings& settings) {
  if (!settings.debuginfod.empty()) spdlog::info("{}", text::printable(code::debuginfod_notice()));
}

}  // namespace

Daemon::Daemon(Invocation invocation, Settings settings, const Detachment& detachment)
    : invocation_(std::move(invocation)),
      settings_(std::move(settings)),
      signals_{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ},
      archive_(local_folder(settings_.dir), settings_.limits, present::run_reports),
      publisher_(archive_.dir(), std::bind_front(&LiveWindows::capture, live_)) {
  listen_for_markers();
  detachment.log_to(archive_.dir());
  symbolizer_.check();
  log_debuginfod(settings_);
  if (!settings_.group.empty()) share_store(archive_.dir());
  publisher_.limit_series(settings_.publishing.most_series);
  publisher_.configure(settings_.publishing);
  const auto observe = [this](const Run& run, const Window& window) {
    publisher_.observe(window);
    live_->offer(run, window);
  };
  supervisor_.emplace(settings_.sampling, archive_, poller_, observe, settings_.start);
  listen_for_requests();
  poller_.watch(signals_.fd(), [this] { take_signal(); });
  poller_.watch(live_->cut_wanted.fd(), [this] {
    live_->cut_wanted.clear();
    cut();
  });
  supervisor_->hurry_on(signals_.fd());
  last_cut_ = os::monotonic_now();
  publish();
}

void Daemon::listen_for_markers() {
  if (markers_) poller_.forget(markers_->fd());
  markers_.emplace(archive_.dir());
  poller_.watch(markers_->fd(), [this] { take_markers(); });
}

void Daemon::take_markers() {
  if (markers_) supervisor_->mark(markers_->drain());
}

void Daemon::listen_for_requests() {
  control_.emplace(archive_.dir(), poller_, [this](const std::string& request, control::Access access) {
    return serve(request, access);
  });
}

void Daemon::check_folder() {
  archive_.check_files();
  // Taken first, so that a repair of the folder is told of in its new log.
  const std::vector<std::string> told = archive_.take_repairs();
  const bool ours = archive_.owns_folder();
  const auto is_gone = [&](const char* name) {
    return access((archive_.dir() + "/" + name).c_str(), F_OK) != 0 && errno == ENOENT;
  };
  const std::uint64_t repairs = archive_.folder_repairs();
  if (ours && (repairs != folder_repairs_ || !control_ || !control_->in_place() ||
               is_gone(PMCSAMPLE_MARKER_SOCKET))) {
    try {
      take_markers();
      listen_for_requests();
      listen_for_markers();
      if (!settings_.group.empty()) share_store(archive_.dir());
      supervisor_->flag_sampling();
      Detachment::reopen_log(archive_.dir());
      spdlog::warn("the lock or a socket in {} was taken away, and is made anew",
                   text::printable(archive_.dir()));
      folder_repairs_ = repairs;
      folder_problem_.clear();
    } catch (const Error& error) {
      if (folder_problem_ != error.what())
        spdlog::warn("{}", text::printable(folder_problem_ = error.what()));
    }
  }
  for (const std::string& repair : told) spdlog::warn("{}", text::printable(repair));
}

void Daemon::run() {
  while (!ending_) poller_.wait(tick());
  sd_notify(0, "STOPPING=1");
  supervisor_->suspend();
  check_folder();
  publish();
  publisher_.finish();
  spdlog::info("ended");
}

Nanos Daemon::tick() {
  const Nanos due = supervisor_->tick();
  const Nanos now = os::monotonic_now();
  if (now >= check_folder_at_) {
    check_folder();
    check_folder_at_ = now + std::clamp(settings_.sampling.window.value_or(collect::kDefaultWindow),
                                        kShortestCheckPause, kLongestCheckPause);
  }
  if (now >= publish_at_ || live_->sampling() != supervisor_->takes_samples()) publish();
  if (publisher_.active() && settings_.sampling.window > kLongestPieceForMetrics &&
      now >= last_cut_ + kLongestPieceForMetrics) {
    cut();
  }
  return std::min({due, publish_at_, check_folder_at_});
}

void Daemon::cut() {
  last_cut_ = os::monotonic_now();
  supervisor_->cut();
}

void Daemon::publish() {
  const Run& run = supervisor_->run();
  const bool stopped = live_->sampling() && !supervisor_->takes_samples();
  live_->set_sampling(supervisor_->takes_samples());
  if (stopped) os::trim_heap();
  publisher_.limit_memory(settings_.sampling.stacks.mode != source::StackSettings::Mode::none);
  const Supervisor::Status status = supervisor_->status();
  const collect::NamingBacklog& naming = status.naming;
  publisher_.update({cli::version(), run.source, run.backend, live_->sampling(), !reload_problem_.empty(),
                     archive_.health(), naming.files, naming.longest_wait(), naming.maps, status.overhead});
  const Nanos pause = std::clamp(settings_.sampling.window.value_or(collect::kDefaultWindow), kSecond,
                                 kLongestPublishingPause);
  publish_at_ = publisher_.active() ? os::monotonic_now() + pause : INT64_MAX;
  sd_notify(0, fmt::format("STATUS={}; {}{}", live_->sampling() ? "Sampling" : "Not sampling",
                           collect::describe_choice(run),
                           reload_problem_.empty() ? "" : "; the last reload was refused")
                   .c_str());
}

std::string Daemon::serve(const std::string& request, control::Access access) {
  take_markers();  // A marker that was sent before a stop belongs to the run.
  if (request.starts_with("live")) {
    if (access < control::Access::read) {
      throw Error("no permission to watch this pmcd", "run as root, or join the group of " + archive_.dir());
    }
    if (std::optional<std::string> part = live_->part(request)) return *std::move(part);
    live_->renew();
    if (os::monotonic_now() >= last_cut_ + kShortestLivePiece) cut();
  } else if (request != "status") {
    if (access < control::Access::control) throw Error("no permission to control this pmcd", "run as root");
    control(request);
    publish();
  }
  return status_json(access);
}

void Daemon::control(const std::string& request) {
  if (request == "start") {
    supervisor_->start();
  } else if (request == "stop" || request == "shutdown") {
    ending_ = ending_ || request == "shutdown";
    supervisor_->stop();
  } else if (request == "reload") {
    reload();
  } else {
    throw Error("this pmcd does not know that request", "restart it, so that it is of pmcctl's release");
  }
}

void Daemon::take_signal() {
  const int number = signals_.take().number;
  ending_ = ending_ || number == SIGINT || number == SIGTERM;
  if (number != SIGHUP) return;
  sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", os::monotonic_now() / 1000).c_str());
  try {
    reload();
  } catch (const Error&) {
    // It is in the log and in the status.
  }
  sd_notify(0, "READY=1");
}

void Daemon::reload() {
  publish_at_ = 0;
  try {
    Settings next = load_settings(invocation_);
    adopt(next);
    settings_ = std::move(next);
  } catch (const Error& error) {
    reload_problem_ = error.what();
    spdlog::error("the reload failed, and the old settings stay: {}", text::printable(reload_problem_));
    throw;
  }
  reload_problem_.clear();
  spdlog::info("reloaded {}", settings_.config.empty() ? "the settings" : text::printable(settings_.config));
}

// What can fail and be undone comes first, and what cannot be undone last.
void Daemon::adopt(const Settings& next) {
  if (next.dir != settings_.dir || next.group != settings_.group) {
    throw Error("dir and group cannot change while pmcd runs", "restart it");
  }
  try {
    publisher_.configure(next.publishing);
    code::set_debuginfod_servers(next.debuginfod);
    if (next.sampling_uses != settings_.sampling_uses) supervisor_->reconfigure(next.sampling);
  } catch (const Error&) {
    code::set_debuginfod_servers(settings_.debuginfod);
    publisher_.configure(settings_.publishing);
    throw;
  }
  if (next.debuginfod != settings_.debuginfod) log_debuginfod(next);
  publisher_.limit_series(next.publishing.most_series);
  archive_.set_limits(next.limits);
}

}  // namespace pmc::pmcd
