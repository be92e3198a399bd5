// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/sampler.h"

#include <pthread.h>

#include "base/model/error.h"
#include "base/os/cpus.h"

namespace pmc::collect {
namespace {

/// Markers can cut many small windows at once, so the writer's queue is bounded by both.
constexpr std::size_t kMostWaitingWindows = 1024;
constexpr std::size_t kMostWaitingEntries = aggregate::Aggregator::kMostEntries;

/// Copied stacks pile up while the counting thread waits for a large file's unwind table.
std::size_t backlog_bytes(const source::StackSettings& stacks) {
  const std::size_t base = stacks.mode == source::StackSettings::Mode::unwind ? 48U << 20U : 8U << 20U;
  constexpr std::size_t kForEachCpu = 128U << 10U;
  return base + kForEachCpu * os::online_cpus().size();
}

}  // namespace

Sampler::Sampler(Choice choice, const Options& options, Sink sink)
    : choice_(std::move(choice)),
      sink_(std::move(sink)),
      attribution_({choice_.scope.whole_machine(), choice_.scope.pids, options.debug_dirs,
                    options.stacks.mode != source::StackSettings::Mode::none, choice_.run.source == "kmod"}),
      walker_(attribution_, options.stacks.depth, choice_.source->uploads()),
      backlog_(backlog_bytes(options.stacks)),
      drainer_(*choice_.source, backlog_,
               {choice_.plan.groups, options.rotate, options.window.value_or(kDefaultWindow),
                options.first_window}) {
  attribution_.scan();
  const WindowBuilder::Wiring wiring{
      attribution_, walker_, [this](Tally tally) { hand_over(std::move(tally)); },
      [this] { drainer_.cut_soon(); }, [this] { drainer_.use_whole_windows(); }};
  builder_.emplace(wiring, choice_.plan.events, drainer_.start(), options.keep_rows);
  try {
    writing_ = std::thread([this] { write(); });
    counting_ = std::thread([this] { count(); });
    draining_ = std::thread([this] { guarded("pmc-drain", [this] { drainer_.run(); }); });
  } catch (const std::system_error& error) {
    backlog_.push({.actions = {{.kind = SamplerAction::Kind::stop}}, .complete = INT64_MAX});
    hand_over(std::nullopt);
    join();
    throw Error(std::string("cannot start a thread: ") + error.what(), "check the limits in ulimit -a");
  }
}

Sampler::~Sampler() {
  join();
}

void Sampler::join() {
  drainer_.stop();
  if (draining_.joinable()) draining_.join();
  choice_.source.reset();
  choice_.loan.reset();
  if (counting_.joinable()) counting_.join();
  if (writing_.joinable()) writing_.join();
}

void Sampler::stop() {
  join();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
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
  guarded("pmc-count", [this] {
    while (builder_->count(backlog_.take())) {
    }
  });
  hand_over(std::nullopt);
}

void Sampler::hand_over(std::optional<Tally> tally) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] {
    std::size_t entries = 0;
    for (const std::optional<Tally>& waiting : windows_) {
      if (waiting) entries += aggregate::entries_of(*waiting);
    }
    return windows_.size() < kMostWaitingWindows && entries < kMostWaitingEntries;
  });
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
    changed_.notify_all();
    lock.unlock();
    if (!tally) return;
    guarded("pmc-write", [&] {
      attribution_.name(*tally);
      sink_(*tally);
    });
  }
}

}  // namespace pmc::collect
