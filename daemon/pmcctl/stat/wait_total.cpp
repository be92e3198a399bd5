// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/wait_total.h"

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "base/os/quiet_thread.h"
#include "collect/source/perf_source.h"
#include "events/plan.h"

namespace pmc::counting {
namespace {

constexpr Nanos kDrainWaitsEvery = 50 * kMillisecond;

}  // namespace

WaitTotal::WaitTotal(Event event, source::Scope scope) : scope_(std::move(scope)) {
  event.sampled = true;
  event.frequency = events::kDefaultFrequency;
  source_ = source::open_perf_source({.scope = scope_, .events = {event}, .exact_cuts = true});
  notes_ = source_->notes();
  source_->wake(poller_);
  poller_.watch(wakeup_.fd(), [this] { wakeup_.clear(); });
  source_->start();
  thread_ = os::quiet_thread("pmc-waits", [this] { run(); });
}

WaitTotal::~WaitTotal() {
  is_ending_ = true;
  wakeup_.notify();
  thread_.join();
}

std::uint64_t WaitTotal::read() {
  // A command is not kept from starting, since that would add to its time.
  if (scope_.before_exec && os::read_stat(scope_.pids.front()).value_or(os::ProcessStat()).only_forked)
    return 0;
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  std::future<std::uint64_t> total = request_.emplace(Request{os::monotonic_now()}).total.get_future();
  lock.unlock();
  wakeup_.notify();
  return total.get();
}

void WaitTotal::drain(Nanos until) {
  std::vector<Record> records;
  do {
    source_->drain(records);
  } while (source_->is_midway());
  for (const Record& record : records) {
    if (const auto* sample = std::get_if<Sample>(&record))
      (sample->time <= until ? total_ : later_) += sample->weight;
  }
}

void WaitTotal::answer(Request& request) {
  std::vector<Record> losses;
  source_->report_counters(request.time, losses);
  for (drain(request.time); source_->holds_back(); drain(request.time))
    poller_.wait(os::monotonic_now() + kMillisecond);
  request.total.set_value(total_);
  total_ += std::exchange(later_, 0);
}

void WaitTotal::run() {
  std::optional<Request> request;
  try {
    while (!is_ending_) {
      poller_.wait(os::monotonic_now() + kDrainWaitsEvery);
      std::unique_lock lock(mutex_);
      request = std::exchange(request_, std::nullopt);
      lock.unlock();
      if (request) {
        answer(*request);
      } else {
        drain(INT64_MAX);
      }
      request.reset();
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    if (request) request->total.set_exception(failure_);
    if (request_) request_->total.set_exception(failure_);
  }
}

}  // namespace pmc::counting
