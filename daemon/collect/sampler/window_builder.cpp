// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_builder.h"

#include <fmt/format.h>

#include <iterator>

#include "base/text/quantity.h"
#include "base/text/suggest.h"

namespace pmc::collect {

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
}

WindowBuilder::WindowBuilder(Wiring wiring, const std::vector<Event>& events, const SamplerAction& start,
                             bool keep_rows)
    : wiring_(std::move(wiring)),
      aggregator_(keep_rows),
      spans_(events, start.time),
      open_{.from = start.wall, .monotonic_from = start.time} {}

bool WindowBuilder::count(Batch batch) {
  for (const Record& record : batch.records) {
    if (!std::holds_alternative<Sample>(record)) wiring_.attribution.notice(record);
  }
  orderer_.add(std::move(batch.records));
  std::move(batch.actions.begin(), batch.actions.end(), std::back_inserter(actions_));

  for (; !actions_.empty() && actions_.front().time <= batch.complete; actions_.pop_front()) {
    SamplerAction& action = actions_.front();
    const bool last = action.kind == SamplerAction::Kind::stop;
    release(last ? INT64_MAX : action.time);
    apply(action);
    if (last) return false;
  }
  release(batch.complete);
  wiring_.attribution.advance(batch.complete);
  wiring_.walker.advance(batch.complete);
  if (aggregator_.full() && !std::exchange(cut_asked_, true)) wiring_.ask_for_cut();
  return true;
}

void WindowBuilder::release(Nanos limit) {
  orderer_.release(limit, [this](const Record& record, bool late) { count_record(record, late); });
  const std::lock_guard lock(totals_mutex_);
  published_ = running_;
  published_.add(spans_.open(), open_.counters);
  published_.stacks = wiring_.walker.totals();
}

void WindowBuilder::count_record(const Record& record, bool late) {
  if (const auto* sample = std::get_if<Sample>(&record)) {
    count_sample(*sample, late);
  } else if (const auto* loss = std::get_if<Loss>(&record)) {
    spans_.counters(loss->event).lost_to(loss->reason) += loss->samples;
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
    if (const auto* exit = std::get_if<Exit>(&record)) wiring_.walker.apply(*exit);
    wiring_.attribution.apply(record);
  }
}

void WindowBuilder::count_sample(const Sample& sample, bool late) {
  CodeLocation place = wiring_.attribution.locate(sample, sample.pc, sample.mode);
  if (!whole_windows_asked_ && place.image && place.image->is_named_late()) {
    whole_windows_asked_ = true;
    wiring_.ask_for_whole_windows();
  }
  const aggregate::Callers* callers = sample.stack ? &wiring_.walker.callers_of(sample) : nullptr;
  aggregator_.add(sample, wiring_.attribution.task_of(sample), std::move(place), callers);
  if (!sample.operations.empty()) count_operations(sample);
  if (late) spans_.counters(sample.event).late += 1;
  running_.samples += 1;
}

void WindowBuilder::count_operations(const Sample& sample) {
  const auto locate = [&](std::uint64_t address) {
    return wiring_.attribution.locate(sample, address,
                                      is_kernel_address(address) ? Mode::kernel : Mode::user);
  };
  for (const SampledOperation& operation : sample.operations) {
    operation_locations_.push_back({locate(operation.instruction), is_branch(operation.outcome)
                                                                       ? locate(operation.operand)
                                                                       : CodeLocation()});
  }
  aggregator_.add_operations(sample, wiring_.attribution.task_of(sample), operation_locations_);
  operation_locations_.clear();
}

void WindowBuilder::apply(SamplerAction& action) {
  if (action.marker) open_.markers.push_back(std::move(*action.marker));
  open_.counters.markers_dropped += action.markers_dropped;
  if (action.kind == SamplerAction::Kind::rotate) spans_.select(action.time, action.group);
  if (action.kind != SamplerAction::Kind::cut && action.kind != SamplerAction::Kind::stop) return;

  open_.duration = action.time - open_.monotonic_from;
  open_.events = spans_.take(action.time);
  open_.cpu_times = std::move(action.cpu_times);
  running_.add(open_.events, open_.counters);

  Tally tally = aggregator_.take();
  tally.window.from = open_.from;
  tally.window.monotonic_from = open_.monotonic_from;
  merge(tally.window, std::exchange(open_, {.from = action.wall, .monotonic_from = action.time}));
  cut_asked_ = false;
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
  if (totals.throttled > 0) line += ", throttled for " + text::format_duration(totals.throttled);
  if (totals.throttled > 0 || totals.all_lost() * 100 > totals.samples)
    line += "; sample less often with -F or -c";
  return line;
}

}  // namespace pmc::collect
