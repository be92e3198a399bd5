// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/overview_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "events/topdown/event_names.h"
#include "query/waits.h"
#include "query/wall.h"

namespace pmc::query {
namespace {

/// Within a run, windows that lie closer than this follow one another.
constexpr Nanos kShortestBreak = 500 * kMillisecond;

std::string reason_for_break(const SelectedRun& before, const SelectedRun& after, Nanos length) {
  if (length < 0) return "the clock was set back";
  if (&before == &after) return "the clock was set forward, or the machine slept";
  if (before.stored.run.boot_id != after.stored.run.boot_id) return "the machine was restarted";
  return before.interrupted ? "sampling was interrupted" : "sampling was stopped";
}

bool explains(const HostGap& known, const HostGap& found) {
  const WallTime middle = found.gap.from + found.gap.duration / 2;
  return found.gap.duration > 0 && known.host == found.host && known.gap.from <= middle &&
         middle <= known.gap.from + known.gap.duration;
}

std::vector<Unnamed> by_module_name(const std::unordered_map<const Module*, Amount>& amounts) {
  std::map<std::pair<std::string, std::string>, Unnamed> merged;
  for (const auto& [module, amount] : amounts) {
    // Code is in [unknown] for unlike reasons, and each gets its share.
    const bool known = module->kind != ModuleKind::unknown;
    Unnamed& sum = merged[{module->name, known ? "" : module->unnamed_reason}];
    sum.known = known;
    sum.module = module->name;
    sum.reason = std::max(sum.reason, module->unnamed_reason);
    sum.amount += amount;
  }
  std::vector<Unnamed> list;
  list.reserve(merged.size());
  for (auto& [name, sum] : merged) list.push_back(std::move(sum));
  std::ranges::stable_sort(list, std::greater<>(), [](const Unnamed& entry) { return entry.amount.total; });
  return list;
}

}  // namespace

std::optional<std::size_t> OverviewBuilder::place_of(const EventKind& stored) {
  if (std::ranges::find(events_met_, stored.name) == events_met_.end()) events_met_.push_back(stored.name);
  std::optional<EventKind> wall;
  if (is_wall_part(stored.name) && asks_for_wall(*filter_)) wall = as_wall(stored);
  const EventKind& kind = wall ? *wall : stored;
  const bool auxiliary = filter_->events.empty() && events::topdown::is_auxiliary(kind.name);
  if ((auxiliary && !with_auxiliary_) || !matches_event(filter_->events, kind.name)) return std::nullopt;
  std::vector<EventOverview>& events = overview_.events;
  auto event = std::ranges::find(events, kind.name, &EventOverview::name);
  if (event == events.end()) {
    if (holds_waits(kind.name)) event_of_waits_ = events.size();
    event = events.insert(event, {{}, kind.name, kind.unit});
    event->auxiliary = auxiliary;
    active_.emplace_back();
    unnamed_.emplace_back();
  }
  if (std::ranges::find(event->kinds, kind) == event->kinds.end()) event->kinds.push_back(kind);
  return event - events.begin();
}

void OverviewBuilder::add_window(ScannedWindow& window, const store::WindowStats& stats, Catalog& catalog) {
  const WindowSpan& span = window.span;
  const bool first = overview_.from == overview_.to;
  overview_.from = first ? span.from : std::min(overview_.from, span.from);
  overview_.to = first ? span.to : std::max(overview_.to, span.to);
  overview_.windows += stats.windows;
  overview_.counters += stats.counters;
  add_notes(overview_.notes, stats.notes);
  overview_.coarsest = std::max(overview_.coarsest, span.level);
  sampled_.add(*window.run, span.from, span.to, stats.duration);
  last_window_ = {window.run, span};
  follow(window);
  for (const Gap& gap : stats.gaps) add_gap(*window.run, gap);
  std::vector<CpuTime>& cpu_times = cpu_times_[window.run->stored.run.host];
  for (const CpuTime& time : stats.cpu_times) add_cpu_time(cpu_times, time);

  for (const store::EventStats& part : stats.events) {
    const auto place = place_of(catalog.event(part.event));
    if (!place) continue;
    overview_.events[*place] += part.counters;
    active_[*place].add(*window.run, span.from, span.to, part.active);
    window.active.resize(overview_.events.size());
    window.active[*place] += part.active;
    EventOverview& event = overview_.events[*place];
    if (event.unclocked || part.active <= 0) continue;
    event.unclocked = std::ranges::none_of(stats.events, [&](const store::EventStats& other) {
      return events::topdown::times(catalog.event(other.event).name, event.name);
    });
  }
}

void OverviewBuilder::add_hole(const ScannedWindow& window, const std::string& reason) {
  follow(window);
  add_gap(*window.run, {window.span.from, window.span.to - window.span.from, reason});
}

void OverviewBuilder::add_gap(const SelectedRun& run, const Gap& gap) {
  const std::string& host = run.stored.run.host;
  HostGap* last = overview_.gaps.empty() ? nullptr : &overview_.gaps.back();
  if (last != nullptr && last->host == host && last->gap.reason == gap.reason &&
      std::abs(last->gap.from + last->gap.duration - gap.from) < kMillisecond) {
    last->gap.duration += gap.duration;
  } else {
    thin_gaps(overview_.gaps);
    overview_.gaps.push_back({host, gap});
  }
}

void OverviewBuilder::follow(const ScannedWindow& window) {
  if (runs_met_.insert(window.run).second) overview_.runs.push_back(*window.run);
  auto& [last_run, last_end] = timeline_ends_[{window.run->store, window.run->stored.timeline}];
  const Nanos length = window.span.from - last_end;
  if (last_run != nullptr && (std::abs(length) >= kShortestBreak || (last_run != window.run && length > 0))) {
    thin_gaps(breaks_);
    breaks_.push_back(
        {window.run->stored.run.host, {last_end, length, reason_for_break(*last_run, *window.run, length)}});
  }
  last_run = window.run;
  last_end = window.span.to;
}

void OverviewBuilder::add_hit(const Hit& hit) {
  EventOverview& event = overview_.events[hit.event];
  event.amount += hit.amount;
  if ((hit.state.flags & kInterruptsOff) != 0) event.interrupts_off += hit.amount;
  if ((hit.state.flags & kPreemptionOff) != 0) event.preemption_off += hit.amount;
  if (hit.code != nullptr && hit.code->folded) event.folded += hit.amount;
  if (hit.has_stack) event.with_stack += hit.amount;
  // Only the direct caller can follow the callers that were folded.
  const auto innermost = hit.callers.first(std::min<std::size_t>(2, hit.callers.size()));
  if (std::ranges::any_of(innermost, [](const Caller& caller) { return caller.code == nullptr; }))
    folded_stacks_[hit.owner] += hit.amount.samples;
  if (hit.truncated) event.truncated += hit.amount;
  if (hit.operation != nullptr) event.outcomes.add(*hit.operation);
  if (hit.module->kind == ModuleKind::unsampled) {
    event.unsampled += hit.amount;
    return;
  }
  const bool unknown_code = !hit.named || hit.module->kind == ModuleKind::unknown;
  const bool unknown_process =
      hit.owner->process.empty() || hit.owner->process == std::string_view(kUnknownName);
  if (unknown_code) unnamed_[hit.event][hit.module] += hit.amount;
  if (unknown_process) event.unknown_process += hit.amount;
  if (unknown_code || unknown_process) event.nameless += hit.amount;
}

void OverviewBuilder::thin_gaps(std::vector<HostGap>& gaps) {
  if (gaps.size() / 2 < most_gaps_) return;
  std::ranges::stable_sort(gaps, std::greater(),
                           [](const HostGap& entry) { return std::abs(entry.gap.duration); });
  gaps.resize(most_gaps_);
  gaps_left_out_ = true;
}

void OverviewBuilder::note_folded_stacks() {
  if (folded_stacks_.empty()) return;
  std::map<std::string_view, std::uint64_t> by_process;
  std::uint64_t samples = 0;
  for (const auto& [owner, own] : folded_stacks_) {
    by_process[owner->process.empty() ? std::string_view(kUnknownName) : owner->process] += own;
    samples += own;
  }
  const auto most = std::ranges::max_element(by_process, {}, [](const auto& entry) { return entry.second; });
  overview_.notes.push_back(fmt::format(
      "Rare stacks are folded in {} samples, {} of {}: [rare callers] stands for their inner callers, whose "
      "totals with callees lack those samples.",
      samples, by_process.size() > 1 ? "chiefly" : "all", most->first));
}

void OverviewBuilder::explain_gaps() {
  std::vector<HostGap>& gaps = overview_.gaps;
  std::erase_if(breaks_, [&](const HostGap& found) {
    return std::ranges::any_of(gaps, [&](const HostGap& known) { return explains(known, found); });
  });
  gaps.insert(gaps.end(), breaks_.begin(), breaks_.end());
  std::ranges::stable_sort(gaps, {}, [](const HostGap& entry) { return entry.gap.from; });
}

Overview OverviewBuilder::finish() {
  overview_.filter = describe(*filter_);
  overview_.sampled_seconds = sampled_.seconds();
  for (std::size_t event = 0; event < overview_.events.size(); ++event) {
    overview_.events[event].active_seconds = active_[event].seconds();
    overview_.events[event].unnamed = by_module_name(unnamed_[event]);
  }
  for (const auto& [host, times] : cpu_times_) {
    for (const CpuTime& time : times) overview_.cpu_times.push_back({host, time});
  }
  explain_gaps();
  note_folded_stacks();
  if (gaps_left_out_)
    overview_.notes.emplace_back("Only the longest gaps are listed; pmcctl report lists them all.");
  return std::move(overview_);
}

}  // namespace pmc::query
