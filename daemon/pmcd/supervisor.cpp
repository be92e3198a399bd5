// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/supervisor.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "base/os/clock.h"
#include "base/text/escape.h"

namespace pmc::pmcd {
namespace {

/// A borrower that is killed may drop its connection before its counters. So for a while after a
/// loan, only the source and backend of before will do.
constexpr Nanos kInsistence = 5 * kSecond;
constexpr Nanos kQuickRetry = 100 * kMillisecond;
constexpr Nanos kSlowRetry = 5 * kSecond;
/// Markers between runs are gathered for this long, so that a burst does not wait for the disk.
constexpr Nanos kMarkerDelay = 100 * kMillisecond;

/// How long a stop waits for names. The daemon answers no request meanwhile.
constexpr Nanos kNamingPatience = 5 * kSecond;

/// The flag is an empty file. Anything else of its name is somebody else's.
bool is_flag(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

void log_warning(const std::string& line) {
  spdlog::warn("{}", text::printable(line));
}

}  // namespace

Supervisor::Supervisor(collect::Options options, store::Archive& archive, os::Poller& poller,
                       Observer observer, bool start_now, Chooser chooser)
    : options_(std::move(options)),
      archive_(archive),
      poller_(poller),
      observer_(std::move(observer)),
      choose_(std::move(chooser)) {
  poller_.watch(piece_waits_.fd(), [this] { piece_waits_.clear(); });
  const bool was_sampling = is_flag(flag_path());
  if (was_sampling && !start_now) spdlog::info("the last daemon here was sampling, so this one carries on");
  if (start_now || was_sampling) {
    start();
    return;
  }
  adopt(choose_(options_));
  hold_module();
}

void Supervisor::adopt(const collect::Choice& choice) {
  const Run& run = choice.run;
  if (run.backend != status_.run.backend || run.reason != status_.run.reason) {
    spdlog::info("{}: {}", collect::describe_choice(run), run.reason);
    for (const std::string& line : collect::warnings_of(run)) log_warning(line);
    if (run.backend == "msr") {
      log_warning(
          "while msr samples, perf and virtual machines cannot count, and the NMI watchdog cannot start; "
          "--backend kernel shares the counters");
    }
  }
  status_.run = run;
  status_.events.clear();
  for (const Event& event : choice.plan.events) status_.events.push_back(event.name);
  if (run.source != "kmod") {
    lender_.reset();
  } else if (!lender_) {
    try {
      lender_.emplace(
          poller_, collect::Lender::Owner{
                       [this](collect::Loan::Need need, const std::string& who) { return lend(need, who); },
                       [this] { take_back(); }});
    } catch (const Error& error) {
      log_warning(std::string("record and stat cannot borrow the counters: ") + error.what());
    }
  }
}

void Supervisor::hold_module() {
  if (status_.run.source != "kmod" || lent() || idle_device_) return;
  try {
    idle_device_.emplace();
  } catch (const source::DeviceError&) {
    return;  // The next start chooses afresh, and says why.
  }
}

void Supervisor::start() {
  if (status_.sampling) return;
  if (lent()) {
    archive_.begin(status_.run);
    pause("the counters are lent");
  } else {
    idle_device_.reset();
    try {
      collect::Choice choice = choose_(options_);
      adopt(choice);
      archive_.begin(status_.run);
      begin_sampler(std::move(choice));
    } catch (const Error&) {
      hold_module();
      throw;
    }
  }
  status_.sampling = true;
  status_.totals = {};
  unstored_samples_ = 0;
  stop_at_ = options_.duration ? os::monotonic_now() + *options_.duration : INT64_MAX;
  flag_sampling();
  spdlog::info("sampling {}", fmt::join(status_.events, ", "));
}

void Supervisor::flag_sampling() const {
  if (status_.sampling && !os::Fd(open(flag_path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640)) &&
      !is_flag(flag_path())) {
    log_warning("cannot create " + flag_path() + ", so a restart would not carry on sampling");
  }
}

void Supervisor::begin_sampler(collect::Choice choice) {
  store_idle_markers();
  const collect::Sink sink = [this, run = status_.run,
                              length = options_.window.value_or(collect::kDefaultWindow)](Tally& tally) {
    take_piece(run, tally.window, length);
  };
  const std::vector<PendingModule> pending = archive_.writer().pending_modules();
  options_.grace = collect::kLiveGrace;
  options_.builds = archive_.builds();
  sampler_ = std::make_unique<collect::Sampler>(std::move(choice), options_, sink);
  sampler_->resume_naming(pending);
  poller_.watch(sampler_->failure_fd(), [this] {
    if (!sampler_) return;
    pause("the sampler failed");
    retry_at_ = os::monotonic_now() + kSlowRetry;
  });
}

void Supervisor::take_piece(const Run& run, Window& piece, Nanos length) {
  piece.gaps.insert(piece.gaps.begin(), gaps_.begin(), gaps_.end());
  gaps_.clear();
  observer_(run, piece);
  const std::optional<Window> whole = merger_.add(std::move(piece), length);
  // The sampler times its next window from this cut, so the end of the whole one is up to us.
  window_ends_ = whole ? INT64_MAX : merger_.open_since().value() + length;
  if (whole) {
    store(*whole);
  } else {
    piece_waits_.notify();
  }
}

void Supervisor::cut() {
  if (sampler_) sampler_->cut();
}

void Supervisor::store(const Window& window) {
  const store::Health before = archive_.health();
  archive_.append(window);
  const store::Health health = archive_.health();
  receipts_.answer(window.markers, health.windows_dropped == before.windows_dropped);
  unstored_samples_ += health.samples_dropped - before.samples_dropped;
  const std::string& problem = health.problem;
  if (problem == logged_problem_) return;
  log_warning(problem.empty() ? "the store can be written again" : problem);
  logged_problem_ = problem;
}

void Supervisor::end_sampler(Nanos patience) {
  if (!sampler_) return;
  poller_.forget(sampler_->failure_fd());
  try {
    sampler_->stop({patience, hurry_fd_});
    if (const std::optional<Window> last = merger_.flush()) store(*last);
    sampler_->finish_naming();
  } catch (const std::exception& error) {
    spdlog::error("{}", text::printable(error.what()));
  }
  status_.totals.add(sampler_->totals());
  sampler_.reset();
  window_ends_ = INT64_MAX;
  if (const std::optional<Window> rest = merger_.flush()) store(*rest);
  receipts_.abandon();
}

void Supervisor::suspend() {
  end_run(0);
}

void Supervisor::end_run(Nanos patience) {
  store_idle_markers();
  if (!status_.sampling) return;
  end_sampler(patience);
  status_.sampling = false;
  status_.paused.clear();
  options_changed_ = false;
  gaps_.clear();
  retry_at_ = stop_at_ = INT64_MAX;
  hold_module();
  spdlog::info("stopped after {}", collect::describe_totals(status().totals));
  status_.report = archive_.end();
}

void Supervisor::stop() {
  if (is_flag(flag_path())) unlink(flag_path().c_str());
  end_run(kNamingPatience);
}

void Supervisor::pause(const std::string& reason) {
  if (status_.paused.empty()) {
    paused_at_ = os::monotonic_now();
    paused_at_wall_ = os::wall_now();
  }
  end_sampler(0);
  status_.paused = reason;
  retry_at_ = INT64_MAX;
  spdlog::info("paused: {}", text::printable(reason));
}

void Supervisor::resume() {
  const bool insisting = os::monotonic_now() < insist_until_;
  collect::Options options = options_;
  if (insisting) options.backend = status_.run.backend;
  try {
    collect::Choice choice = choose_(options);
    if (options_changed_ || choice.run.backend != status_.run.backend ||
        choice.plan.events.size() != status_.events.size()) {
      archive_.end();  // A run is sampled in one way throughout.
      adopt(choice);
      archive_.begin(status_.run);
      status_.totals = {};
      unstored_samples_ = 0;
      options_changed_ = false;
    }
    gaps_ = {{paused_at_wall_, os::monotonic_now() - paused_at_, status_.paused}};
    begin_sampler(std::move(choice));
    status_.paused.clear();
    retry_at_ = INT64_MAX;
    spdlog::info("sampling again");
  } catch (const Error& error) {
    if (!insisting && status_.paused != error.what()) log_warning(status_.paused = error.what());
    retry_at_ = os::monotonic_now() + (insisting ? kQuickRetry : kSlowRetry);
  }
}

void Supervisor::reconfigure(collect::Options options) {
  if (lent()) throw Error("the counters are lent just now", "reload when the borrower has ended");
  if (status_.sampling) pause("a reload changed what is sampled");
  idle_device_.reset();
  try {
    const collect::Choice trial = choose_(options);
    options_ = std::move(options);
    if (!status_.sampling) adopt(trial);
  } catch (const Error&) {
    status_.sampling ? resume() : hold_module();
    throw;
  }
  if (!status_.sampling) {
    hold_module();
    return;
  }
  stop_at_ = options_.duration ? os::monotonic_now() + *options_.duration : INT64_MAX;
  options_changed_ = true;
  insist_until_ = 0;
  resume();
}

bool Supervisor::lend(collect::Loan::Need need, const std::string& borrower) {
  if (sampler_ && need == collect::Loan::Need::counters && status_.run.backend == "timer") return false;
  if (status_.sampling) pause("the counters were lent to " + borrower);
  idle_device_.reset();
  return true;
}

void Supervisor::take_back() {
  if (status_.sampling) {
    retry_at_ = 0;
    insist_until_ = os::monotonic_now() + kInsistence;
  } else {
    hold_module();
  }
}

void Supervisor::mark(markers::Delivery delivery) {
  if (sampler_) {
    sampler_->mark(receipts_.hold(std::move(delivery)));
    return;
  }
  for (markers::Arrival& arrival : delivery.arrivals) idle_markers_.push_back(std::move(arrival.marker));
  if (!idle_markers_.empty())
    store_markers_at_ = std::min(store_markers_at_, os::monotonic_now() + kMarkerDelay);
  // Whoever may not cut windows may not force writes either.
  std::erase_if(delivery.receipts, [](const markers::Receipt& receipt) {
    if (!receipt.marker.trusted) receipt.waiter->answer(markers::Answer::with_next_window);
    return !receipt.marker.trusted;
  });
  if (delivery.receipts.empty()) return;
  for (const markers::Receipt& receipt : delivery.receipts) receipt.waiter->answer(markers::Answer::pending);
  const auto answer = store_idle_markers() ? markers::Answer::stored_idle : markers::Answer::not_stored;
  for (const markers::Receipt& receipt : delivery.receipts) receipt.waiter->answer(answer);
}

bool Supervisor::store_idle_markers() {
  store_markers_at_ = INT64_MAX;
  return idle_markers_.empty() || archive_.writer().append_markers(std::exchange(idle_markers_, {}));
}

Nanos Supervisor::tick() {
  const Nanos now = os::monotonic_now();
  try {
    if (now >= stop_at_) stop();
  } catch (const Error& error) {
    log_warning(error.what());
  }
  if (now >= retry_at_) resume();
  if (Nanos ends = window_ends_; now >= ends && window_ends_.compare_exchange_strong(ends, INT64_MAX)) cut();
  if (sampler_) return std::min<Nanos>(stop_at_, window_ends_);
  if (now >= store_markers_at_) store_idle_markers();
  if (now >= maintain_at_) maintain_at_ = now + (archive_.maintain() ? kSecond : kHour);
  return std::min({stop_at_, retry_at_, maintain_at_, store_markers_at_});
}

Supervisor::Status Supervisor::status() const {
  Status status = status_;
  if (sampler_) status.naming = sampler_->naming_backlog();
  if (sampler_) status.overhead = sampler_->overhead();
  if (sampler_) status.totals.add(sampler_->totals());
  status.totals.lost_to(LossReason::store_failed) += unstored_samples_;
  return status;
}

}  // namespace pmc::pmcd
