// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/sampler.h"

#include <poll.h>
#include <pthread.h>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "events/topdown/turns.h"

namespace pmc::collect {
namespace {

/// Markers can cut many small windows at once, so the writer's queue is bounded by both.
constexpr std::size_t kMostWaitingWindows = 1024;
constexpr std::size_t kMostWaitingBytes = aggregate::kFullWindowBytes;

/// A copied stack takes a hundred times the room of a sample without one.
std::size_t backlog_bytes(const source::StackSettings& stacks) {
  const std::size_t base = stacks.mode == source::StackSettings::Mode::unwind ? 24U << 20U : 8U << 20U;
  constexpr std::size_t kForEachCpu = 128U << 10U;
  return base + kForEachCpu * os::online_cpus().size();
}

std::shared_ptr<overhead::Cap> make_cap(const Choice& choice, const Options& options) {
  source::RateControl* control = options.meters_overhead ? choice.source->rate_control() : nullptr;
  return control != nullptr ? std::make_shared<overhead::Cap>(*control, choice.plan.events, choice.cap)
                            : nullptr;
}

Attribution::Options naming_options(const Choice& choice, const Options& options,
                                    const std::shared_ptr<overhead::Cap>& cap) {
  Attribution::Options naming{
      choice.scope.whole_machine(), choice.scope.pids,
      options.debug_dirs,           options.stacks.mode != source::StackSettings::Mode::none,
      choice.run.source == "kmod",  options.builds};
  naming.runtime_walker = choice.source->runtime_walker();
  if (!cap || !choice.cap) return naming;
  naming.pace = std::bind_front(&overhead::Cap::admits_work, cap);
  naming.thrift = std::bind_front(&overhead::Cap::is_thrifty, cap);
  return naming;
}

}  // namespace

Sampler::Sampler(Choice choice, const Options& options, Sink sink)
    : choice_(std::move(choice)),
      sink_(std::move(sink)),
      grace_(options.grace),
      cap_(make_cap(choice_, options)),
      attribution_(naming_options(choice_, options, cap_)),
      walker_(attribution_, options.stacks.depth, choice_.source->uploads()),
      backlog_(backlog_bytes(options.stacks)),
      drainer_(*choice_.source, backlog_,
               {events::topdown::turn_order(choice_.plan.events, choice_.plan.groups), options.rotate,
                options.window.value_or(kDefaultWindow), options.first_window, !attribution_.reads_cgroups(),
                choice_.scope.before_exec},
               cap_.get()) {
  attribution_.scan();
  if (std::ranges::any_of(choice_.plan.events, &Event::of_waits)) throttling_.emplace();
  const WindowBuilder::Wiring wiring{attribution_,
                                     walker_,
                                     [this](Tally tally) { hand_over(std::move(tally)); },
                                     [this] { drainer_.cut_soon(); },
                                     [this] { drainer_.use_whole_windows(); },
                                     grace_.tables,
                                     [this] { return is_hurried(); }};
  builder_.emplace(wiring, choice_.plan.events, drainer_.start(), options.keep_rows);
  try {
    writing_ = std::thread([this] { write(); });
    counting_ = std::thread([this] { count(); });
    draining_ = std::thread([this] { guarded("pmc-drain", [this] { drainer_.run(); }); });
  } catch (const std::system_error& error) {
    backlog_.push({.actions = {{.kind = SamplerAction::Kind::stop}}, .complete = INT64_MAX});
    hand_over(std::nullopt);
    join({});
    throw Error(std::string("cannot start a thread: ") + error.what(), "check the limits in ulimit -a");
  }
}

Sampler::~Sampler() {
  join({});
}

bool Sampler::is_hurried() const {
  const Nanos stopped = stopped_at_;
  const Nanos waited = os::monotonic_now() - stopped;
  if (stopped == 0 || waited < Patience::kLeast) return false;
  pollfd readable{.fd = patience_.until_readable, .events = POLLIN};
  return waited >= patience_.most || poll(&readable, 1, 0) > 0;
}

void Sampler::join(const Patience& patience) {
  if (stopped_at_ == 0) {
    patience_ = patience;
    stopped_at_ = os::monotonic_now();
  }
  if (cap_) cap_->lift();
  drainer_.stop();
  if (draining_.joinable()) draining_.join();
  choice_.source.reset();
  choice_.loan.reset();
  if (counting_.joinable()) counting_.join();
  if (writing_.joinable()) writing_.join();
}

void Sampler::stop(const Patience& patience) {
  join(patience);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Sampler::finish_naming(const std::function<void()>& waiting) {
  NameWait limit{waiting ? os::monotonic_now() + kSecond : INT64_MAX, true, [this] { return is_hurried(); }};
  for (bool done = false; !done;) {
    done = attribution_.wait_for_late_names(limit) || is_hurried();
    if (!done && os::monotonic_now() >= limit.deadline) {
      waiting();
      limit.deadline = INT64_MAX;
    }
    Tally tally{end_};
    attribution_.name(tally, {.deadline = 0, .last = true});
    if (!tally.window.late_frames.empty() || !tally.window.late_names.empty()) sink_(tally);
  }
  attribution_.wait_for_copies(limit);
}

void Sampler::guarded(const char* thread_name, const std::function<void()>& work) {
  pthread_setname_np(pthread_self(), thread_name);
  try {
    work();
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    failed_.notify();
  }
}

void Sampler::count() {
  hurry_counting();
  guarded("pmc-count", [this] {
    for (bool goes_on = true; goes_on;) {
      Batch batch = backlog_.take();
      if (throttling_) throttling_->notice(batch.records);
      goes_on = builder_->count(std::move(batch));
      if (cap_) cap_->note_counting(builder_->cpu_time());
    }
  });
  hand_over(std::nullopt);
}

void Sampler::hand_over(std::optional<Tally> tally) {
  const std::size_t bytes = tally ? aggregate::bytes_of(*tally) : 0;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return windows_.empty() ||
           (windows_.size() < kMostWaitingWindows && waiting_bytes_ + bytes <= kMostWaitingBytes);
  });
  waiting_bytes_ += bytes;
  windows_.push_back(std::move(tally));
  changed_.notify_all();
}

// It goes on after a failure, so that the counting thread is never left waiting.
void Sampler::write() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !windows_.empty(); });
    std::optional<Tally> tally = std::move(windows_.front());
    windows_.pop_front();
    if (tally) waiting_bytes_ -= aggregate::bytes_of(*tally);
    changed_.notify_all();
    lock.unlock();
    if (!tally) return;
    guarded("pmc-write", [&] {
      const Window& window = tally->window;
      end_ = {.from = window.from + window.duration,
              .monotonic_from = window.monotonic_from + window.duration};
      if (throttling_) throttling_->split(*tally);
      attribution_.name(*tally, {end_.monotonic_from + grace_.names, stopped_at_ != 0,
                                 [this] { return is_hurried(); }, grace_.allows_late_names});
      sink_(*tally);
    });
  }
}

}  // namespace pmc::collect
