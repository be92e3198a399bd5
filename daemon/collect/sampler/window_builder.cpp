// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"

namespace pmc::collect {
namespace {

/// A quick file's table gets this long, even if its user has slow files too.
constexpr Nanos kLeastTableGrace = 200 * kMillisecond;
/// No window comes after the last, and a stop waits for the names in the same files anyway.
constexpr Nanos kLastTableGrace = 4 * kSecond;
constexpr std::chrono::milliseconds kLookForTablesEvery(1);

std::size_t bytes_in(const std::vector<Record>& records) {
  std::size_t bytes = sizeof(Record) * records.size();
  for (const Record& record : records) {
    const auto* sample = std::get_if<Sample>(&record);
    if (sample != nullptr && sample->stack)
      bytes += sizeof(SampledStack) + sample->stack->slice.size() + sample->stack->runtime.frames.size();
  }
  return bytes;
}

}  // namespace

void Totals::add(const std::vector<EventSpan>& events, const WindowCounters& counters) {
  for (const EventSpan& event : events) *this += event.counters;
  window += counters;
}

void Totals::add(const Totals& other) {
  *this += static_cast<const EventCounters&>(other);
  samples += other.samples;
  window += other.window;
  stacks.all += other.stacks.all;
  stacks.whole += other.stacks.whole;
  stacks.user += other.stacks.user;
  stacks.in_place += other.stacks.in_place;
  stacks.quick += other.stacks.quick;
  stacks.most_threads = std::max(stacks.most_threads, other.stacks.most_threads);
}

WindowBuilder::WindowBuilder(Wiring wiring, const std::vector<Event>& events, const SamplerAction& start,
                             bool keep_rows)
    : wiring_(std::move(wiring)),
      aggregator_(keep_rows),
      spans_(events, start.time),
      clocks_(events, start.time),
      open_{.from = start.wall, .monotonic_from = start.time},
      count_deferred_([this](const DeferredSample& deferred, const aggregate::Callers& callers) {
        const std::uint32_t stack = aggregator_.add(deferred.sample, deferred.task,
                                                    callers.innermost.value_or(deferred.place), &callers);
        if (!deferred.operations.empty())
          aggregator_.add_operations(deferred.sample, deferred.task, deferred.operations, stack);
        reordered_ = true;
      }) {}

bool WindowBuilder::count(Batch batch) {
  for (const Record& record : batch.records) {
    if (!std::holds_alternative<Sample>(record)) wiring_.attribution.notice(record);
  }
  if (held_bytes_ > 0) held_bytes_ += bytes_in(batch.records);
  batch.complete = wiring_.attribution.look_ahead(batch.records, batch.complete);
  orderer_.add(std::move(batch.records));
  std::move(batch.actions.begin(), batch.actions.end(), std::back_inserter(actions_));
  wiring_.walker.resume(count_deferred_);

  Nanos complete = batch.complete;
  for (; !actions_.empty() && actions_.front().time <= complete; actions_.pop_front()) {
    SamplerAction& action = actions_.front();
    const bool last = action.kind == SamplerAction::Kind::stop;
    release(last ? INT64_MAX : action.time);
    // No further batch would bring this thread back.
    while (batch.complete == INT64_MAX && waits_for_tables(action)) {
      std::this_thread::sleep_for(kLookForTablesEvery);
      wiring_.attribution.supervise_files();
    }
    if (batch.complete != INT64_MAX && waits_for_tables(action)) {
      complete = action.time;
      held_bytes_ += sizeof action;
      break;
    }
    held_bytes_ = 0;
    apply(action);
    if (last) return false;
  }
  release(complete);
  released_ = std::max(released_, complete);
  wiring_.attribution.advance(released_);
  wiring_.walker.advance(released_);
  balance_threads();
  if (aggregator_.full() && !std::exchange(cut_asked_, true)) wiring_.ask_for_cut();
  return true;
}

// While a window waits, later records stay in the orderer, and are bounded together with the deferred ones.
bool WindowBuilder::waits_for_tables(const SamplerAction& action) {
  if (action.kind != SamplerAction::Kind::cut && action.kind != SamplerAction::Kind::stop) return false;
  wiring_.walker.resume(count_deferred_);
  const DeferredSamples& deferred = wiring_.walker.deferred();
  if (deferred.empty() || deferred.bytes() + held_bytes_ > StackWalker::kMostDeferredBytes) return false;
  const bool last = action.kind == SamplerAction::Kind::stop;
  const Nanos grace = std::max(wiring_.table_grace, last ? kLastTableGrace : 0);
  const Nanos deadline = std::clamp(deferred.newest_wait() + grace,
                                    action.time + std::min(grace, kLeastTableGrace), action.time + grace);
  return os::monotonic_now() < deadline && !(wiring_.is_hurried && wiring_.is_hurried());
}

void WindowBuilder::release(Nanos limit) {
  orderer_.release(limit, [this](Record& record, bool late) { count_record(record, late); });
  count_queued();
  publish_totals();
}

void WindowBuilder::publish_totals() {
  const std::lock_guard lock(totals_mutex_);
  published_ = running_;
  published_.add(spans_.open(), open_.counters);
  published_.stacks = wiring_.walker.totals();
}

void WindowBuilder::count_record(Record& record, bool late) {
  if (auto* sample = std::get_if<Sample>(&record)) {
    take_sample(*sample, late);
  } else if (const auto* loss = std::get_if<Loss>(&record)) {
    spans_.counters(loss->event).lost_to(loss->reason) += loss->samples;
  } else if (const auto* drops = std::get_if<SidebandDrops>(&record)) {
    open_.counters.process_records_dropped += drops->records;
  } else if (const auto* throttle = std::get_if<Throttle>(&record)) {
    spans_.add(*throttle);
  } else if (const auto* starvation = std::get_if<Starvation>(&record)) {
    spans_.add(*starvation);
  } else if (const auto* disturbance = std::get_if<Disturbance>(&record)) {
    open_.gaps.push_back({open_.from + (disturbance->from - open_.monotonic_from),
                          disturbance->until - disturbance->from, disturbance->reason});
  } else if (const auto* unsampled = std::get_if<Unsampled>(&record)) {
    static const auto nobody = task_called("[unsampled]");
    const Module nowhere{ModuleKind::unsampled, "unsampled", nobody->process};
    aggregator_.add(*unsampled, nobody, {std::make_shared<OpaqueImage>(nowhere, true)});
  } else {
    count_queued_before(record);
    if (const auto* exit = std::get_if<Exit>(&record)) wiring_.walker.apply(*exit);
    wiring_.attribution.apply(record);
  }
}

// The cut that was asked for comes behind all of the backlog, and not at all while that is full.
void WindowBuilder::cut_before(const Sample& sample) {
  if (sample.time <= open_.monotonic_from || (!actions_.empty() && sample.time >= actions_.front().time))
    return;
  SamplerAction cut{.kind = SamplerAction::Kind::cut,
                    .time = sample.time,
                    .wall = open_.from + (sample.time - open_.monotonic_from)};
  apply(cut);
}

void WindowBuilder::take_sample(Sample& sample, bool late) {
  // The window may grow by this much before it is found full.
  constexpr std::size_t kQueuedForEachThread = 128;
  constexpr std::size_t kMostRestored = 2U << 20U;
  if (queued_.empty() && aggregator_.overfull()) cut_before(sample);
  if (late) spans_.counters(sample.event).late += sample.repeats;
  running_.samples += sample.repeats;
  clocks_.mark(sample);
  if (!sample.stack && queued_.empty()) return count_sample(sample, 0);
  queued_pids_.set(sample.pid % queued_pids_.size());
  restored_bytes_ += restore_slice(sample);
  queued_.push_back(std::move(sample));
  if (queued_.size() >= kQueuedForEachThread * wiring_.walker.pool().threads() ||
      restored_bytes_ > kMostRestored)
    count_queued();
}

/// A queued sample must not see a later state of its process, or of the kernel.
void WindowBuilder::count_queued_before(const Record& record) {
  const auto concerns_queued = [this](const auto& kind) {
    if constexpr (requires { kind.pid; }) return queued_pids_.test(kind.pid % queued_pids_.size());
    return true;
  };
  if (std::visit(concerns_queued, record)) count_queued();
}

void WindowBuilder::count_queued() {
  if (queued_.empty()) return;
  wiring_.walker.walk_ahead(queued_);
  for (std::size_t index = 0; index < queued_.size(); ++index) count_sample(queued_[index], index);
  queued_.clear();
  restored_bytes_ = 0;
  queued_pids_.reset();
}

Nanos WindowBuilder::cpu_time() const {
  return os::read_clock(CLOCK_THREAD_CPUTIME_ID) + wiring_.walker.pool().cpu_time();
}

/// There is a thread for each half of a CPU that counting takes.
void WindowBuilder::balance_threads() {
  constexpr Nanos kBalanceEvery = 100 * kMillisecond;
  const Nanos now = os::monotonic_now();
  if (now - load_.time < kBalanceEvery) return;
  const Load before = std::exchange(load_, {now, cpu_time()});
  const Nanos wanted = 1 + 2 * (load_.cpu_time - before.cpu_time) / (now - before.time);
  wiring_.walker.pool().use_threads(
      wanted > 1 ? std::min(static_cast<unsigned>(wanted), std::thread::hardware_concurrency()) : 1);
}

void WindowBuilder::count_sample(const Sample& sample, std::size_t index) {
  const aggregate::Callers* callers = sample.stack ? wiring_.walker.walked_callers_of(index) : nullptr;
  CodeLocation place = callers != nullptr && callers->innermost
                           ? *callers->innermost
                           : wiring_.attribution.locate(sample, sample.pc, sample.mode);
  if (!whole_windows_asked_ && place.image && place.image->is_named_late() &&
      !(sample.stack && !sample.stack->is_later &&
        wiring_.attribution.runtimes().walks_generated_code(sample.pid, sample.time))) {
    whole_windows_asked_ = true;
    wiring_.ask_for_whole_windows();
  }
  if (!sample.operations.empty()) locate_operations(sample);
  std::uint32_t stack = kNoStack;
  if (sample.stack && callers == nullptr) {
    // A load waits for its sample's stack, and branches need none.
    std::vector<aggregate::OperationLocations> waiting;
    if (sample.stack->is_later) waiting.swap(operation_locations_);
    wiring_.walker.defer(sample, wiring_.attribution.task_of(sample), std::move(place), count_deferred_,
                         std::move(waiting));
  } else {
    stack = aggregator_.add(sample, wiring_.attribution.task_of(sample), std::move(place), callers);
  }
  if (operation_locations_.empty()) return;
  aggregator_.add_operations(sample, wiring_.attribution.task_of(sample), operation_locations_, stack);
  operation_locations_.clear();
}

void WindowBuilder::locate_operations(const Sample& sample) {
  const auto locate = [&](std::uint64_t address) {
    return wiring_.attribution.locate(sample, address,
                                      is_kernel_address(address) ? Mode::kernel : Mode::user);
  };
  for (const SampledOperation& operation : sample.operations) {
    operation_locations_.push_back({locate(operation.instruction), is_branch(operation.outcome)
                                                                       ? locate(operation.operand)
                                                                       : CodeLocation()});
  }
}

void WindowBuilder::apply(SamplerAction& action) {
  if (action.marker) open_.markers.push_back(std::move(*action.marker));
  open_.counters.markers_dropped += action.markers_dropped;
  if (action.kind == SamplerAction::Kind::rotate) {
    spans_.select(action.time, action.group);
    clocks_.select(action.time, action.group);
  }
  if (action.kind != SamplerAction::Kind::cut && action.kind != SamplerAction::Kind::stop) return;

  open_.duration = action.time - open_.monotonic_from;
  open_.events = spans_.take(action.time);
  open_.cpu_times = std::move(action.cpu_times);
  running_.add(open_.events, open_.counters);

  wiring_.walker.give_up(count_deferred_);
  open_.notes = wiring_.attribution.runtimes().take_notes();
  Tally tally = aggregator_.take();
  if (std::exchange(reordered_, false)) std::ranges::stable_sort(tally.rows, {}, &SampleRow::time);
  tally.window.from = open_.from;
  tally.window.monotonic_from = open_.monotonic_from;
  merge(tally.window, std::exchange(open_, {.from = action.wall, .monotonic_from = action.time}));
  clocks_.finish(tally, action.time);
  cut_asked_ = false;
  publish_totals();
  wiring_.deliver(std::move(tally));
}

Totals WindowBuilder::totals() const {
  const std::lock_guard lock(totals_mutex_);
  return published_;
}

std::string describe_totals(const Totals& totals) {
  std::vector<std::string> reasons;
  for (std::size_t reason = 0; reason < kLossKinds.size(); ++reason) {
    if (totals.lost.at(reason) == 0) continue;
    reasons.push_back(fmt::format("{}: {}", kLossKinds.at(reason).name, totals.lost.at(reason)));
  }
  std::string line = fmt::format("{} samples, {} lost", totals.samples, totals.all_lost());
  if (!reasons.empty()) line += " (" + text::comma_list(reasons) + ")";
  if (const StackTotals& stacks = totals.stacks; stacks.all > 0) {
    const auto percent = [](std::uint64_t part, std::uint64_t whole) {
      return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
    };
    line += fmt::format(", {:.1f}% of stacks whole", percent(stacks.whole, stacks.all));
    if (stacks.in_place > 0)
      line += fmt::format(", {:.1f}% walked in place", percent(stacks.in_place, stacks.user));
  }
  if (const std::uint64_t dropped = totals.window.process_records_dropped; dropped > 0)
    line += fmt::format(", {} records of processes dropped", dropped);
  if (totals.throttled > 0) line += ", throttled for " + text::format_duration(totals.throttled);
  if (totals.throttled > 0 || totals.all_lost() * 100 > totals.samples)
    line += "; sample less often with -F or -c";
  return line;
}

}  // namespace pmc::collect
