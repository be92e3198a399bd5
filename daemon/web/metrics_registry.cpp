// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/metrics_registry.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <tuple>

#include "base/os/file.h"
#include "base/text/escape.h"
#include "query/explain/module_splits.h"

namespace pmc::web {
namespace {

constexpr std::size_t kLongestLabel = 256;

std::string label(const char* name, std::string_view value) {
  std::string pair = std::string(name) + "=\"";
  for (const char letter : text::printable(value.substr(0, kLongestLabel))) {
    if (letter == '\\' || letter == '"') pair += '\\';
    pair += letter;
  }
  return pair + '"';
}

std::string family(std::string_view name, std::string_view help) {
  return fmt::format("# HELP pmcsample_{0} {1}\n# TYPE pmcsample_{0} {2}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge");
}

/// Takes a count, or Nanos, which are shown in seconds.
template <typename Value>
std::string series(std::string_view name, const std::string& labels, Value value) {
  const std::string head = fmt::format("pmcsample_{}{}", name, labels.empty() ? "" : "{" + labels + "}");
  if (std::is_same_v<Value, Nanos>) return fmt::format("{} {}\n", head, static_cast<double>(value) / kSecond);
  return fmt::format("{} {}\n", head, value);
}

std::string series(std::string_view name, const std::string& labels, const Losses& losses) {
  std::string lines;
  for (std::size_t reason = 0; reason < losses.size(); ++reason) {
    // Windows are counted here before they are stored, so that loss has a metric of its own.
    if (reason == static_cast<std::size_t>(LossReason::store_failed)) continue;
    lines += series(name, labels + "," + label("reason", kLossKinds[reason].name), losses[reason]);
  }
  return lines;
}

template <typename Value>
std::string lone_metric(std::string_view name, std::string_view help, Value value) {
  return family(name, help) + series(name, "", value);
}

std::uint64_t resident_bytes() {
  std::uint64_t size = 0;
  std::uint64_t resident = 0;
  std::istringstream(os::read_line("/proc/self/statm")) >> size >> resident;
  return resident * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

std::string overhead_metrics(const std::optional<Overhead>& overhead) {
  if (!overhead) return "";
  std::string lines =
      family("overhead_ratio", "What profiling took of the machine's CPU time in the last 15 s.") +
      series("overhead_ratio", label("part", "daemon"), overhead->daemon) +
      series("overhead_ratio", label("part", "symbolizer"), overhead->symbolizer) +
      series("overhead_ratio", label("part", "interrupts"), overhead->interrupts) +
      lone_metric("overhead_estimated", "1 if the interrupts' part is an estimate.",
                  overhead->estimated ? 1 : 0);
  if (overhead->cap) lines += lone_metric("max_overhead_ratio", "The cap on the overhead.", *overhead->cap);
  const auto by_event = [&](const char* name, const char* help, auto Overhead::Rate::*field) {
    lines += family(name, help);
    for (const Overhead::Rate& rate : overhead->rates) {
      if (rate.*field != 0) lines += series(name, label("event", rate.event), rate.*field);
    }
  };
  by_event("sampling_frequency_hertz", "The frequency in force.", &Overhead::Rate::frequency);
  by_event("sampling_period_events", "The period in force, where one was asked for.",
           &Overhead::Rate::period);
  return lines;
}

const Module& module_of(const Window& window, const Count& count) {
  return module_of_frame(window, charged_frame(window, count.key));
}

/// The window's work by event and by the labels of module and container.
std::map<SeriesKey, Gain> gains_of(const Window& window) {
  std::map<std::tuple<std::uint16_t, std::string_view, std::string_view>, std::uint64_t> sums;
  std::vector<double> samples(window.events.size());
  std::vector<double> totals(window.events.size());
  for (const Count& count : window.counts) {
    const Module& module = module_of(window, count);
    if (module.kind == ModuleKind::idle || count.total == 0 ||
        query::is_auxiliary_event(window.events[count.key.event].kind.name))
      continue;
    sums[{count.key.event, module.name, window.tasks[count.key.task].container}] += count.total;
    samples[count.key.event] += static_cast<double>(count.samples);
    totals[count.key.event] += static_cast<double>(count.total);
  }
  std::map<SeriesKey, Gain> gains;
  for (const auto& [key, total] : sums) {
    const auto& [event, module, container] = key;
    Gain& gain = gains[{label("event", window.events[event].kind.name),
                        label("module", module) + "," + label("container", container)}];
    gain.total += total;
    gain.samples += static_cast<double>(total) / totals[event] * samples[event];
  }
  return gains;
}

/// Those of the level 1 parts that the CPU has.
std::size_t parts_of(const query::WindowSplits& splits) {
  return splits.has_smt ? kLevel1Parts : kLevel1Parts - 1;
}

std::string part_event(const query::WindowSplits& splits, std::size_t part) {
  return label("event", fmt::format("topdown.{}{}", kSlotPartNames.at(part).name, splits.mode));
}

/// Each part of level 1 is an event, whose unit is the cycle. A series is as sure as that of its cycles.
void add_gains(const Window& window, const query::WindowSplits& splits, std::map<SeriesKey, Gain>& gains) {
  for (const auto& [names, cycles] : splits.modules) {
    const std::string labels = label("module", names.first) + "," + label("container", names.second);
    const Gain whole = gains[{label("event", window.events[splits.cycles].kind.name), labels}];
    for (std::size_t part = 0; part < parts_of(splits); ++part) {
      if (cycles.at(part) < 1) continue;
      Gain& gain = gains[{part_event(splits, part), labels}];
      gain.total += static_cast<std::uint64_t>(cycles.at(part));
      gain.samples += whole.samples * cycles.at(part) / static_cast<double>(whole.total);
    }
  }
}

}  // namespace

Nanos MetricsRegistry::tick() {
  return now_ = std::max(now_ + 1, clock_());
}

void MetricsRegistry::hand_over() {
  const Nanos now = tick();
  table_.hand_over(audience_.all_seen(now), now);
}

void MetricsRegistry::limit_series(std::size_t most) {
  const std::lock_guard lock(mutex_);
  table_.limit(most, tick());
}

void MetricsRegistry::expect_scrapes(Nanos interval, bool of_file) {
  const std::lock_guard lock(mutex_);
  audience_.expect(interval, of_file);
}

void MetricsRegistry::set_state(DaemonState state) {
  const std::lock_guard lock(mutex_);
  state_ = std::move(state);
}

void MetricsRegistry::add(const Window& window) {
  auto gains = gains_of(window);
  const std::optional<query::WindowSplits> splits = query::split_window(window);
  if (splits) add_gains(window, *splits, gains);
  const std::lock_guard lock(mutex_);
  const Nanos now = tick();

  std::vector<EventTotals*> by_index;
  EventTotals unshown;
  for (const EventSpan& span : window.events) {
    if (query::is_auxiliary_event(span.kind.name)) {
      // The terms' samples and losses are told together.
      EventTotals& terms = events_.try_emplace(label("event", "topdown"), EventTotals{now}).first->second;
      terms.counters += span.counters;
      by_index.push_back(is_turn_clock(span.kind.name) ? &unshown : &terms);
      continue;
    }
    EventTotals& event = events_.try_emplace(label("event", span.kind.name), EventTotals{now}).first->second;
    by_index.push_back(&event);
    event.active += span.active;
    event.counters += span.counters;
  }
  for (std::size_t part = 0; splits && part < parts_of(*splits); ++part) {
    EventTotals& event = events_.try_emplace(part_event(*splits, part), EventTotals{now}).first->second;
    event.active += window.events[splits->cycles].active;
    event.part = kSlotPartNames.at(part).name;
    event.part_cycles += static_cast<std::uint64_t>(splits->machine.at(part));
  }
  counters_ += window.counters;
  for (const Count& count : window.counts) {
    if (module_of(window, count).kind != ModuleKind::idle)
      by_index[count.key.event]->samples += count.samples;
    if (const Wait wait = wait_of(count.key.flags); wait != Wait::none)
      by_index[count.key.event]->by_wait.at(static_cast<std::size_t>(wait)) +=
          static_cast<Nanos>(count.total);
  }
  table_.add(gains, window.duration, now);
  hand_over();
}

std::string MetricsRegistry::event_metrics(Nanos known) {
  std::string lines = family("events_total",
                             "Events (for clocks, nanoseconds) while the event had a counter. Its rate over "
                             "that of pmcsample_active_seconds_total is events a second.");
  auto rest = table_.show(known, [&lines](const SeriesKey& key, std::uint64_t value) {
    lines += fmt::format("pmcsample_events_total{{{},{}}} {}\n", key.first, key.second, value);
  });
  std::map<std::string, EventTotals> shown = events_;
  for (auto& [event, totals] : shown) {
    Remainder& remainder = rest[event];
    if (totals.born > known) {
      totals = {.part = totals.part};
      remainder = {.pending = remainder.pending + remainder.other + remainder.retired};
    }
    lines += fmt::format("pmcsample_events_total{{{},{}}} {}\n", event, kOtherLabels, remainder.other);
  }
  const auto by_event = [&](const char* name, const char* help, const auto& value) {
    lines += family(name, help);
    for (const auto& [event, totals] : shown) lines += series(name, event, value(totals, rest[event]));
  };
  by_event("retired_events_total", "What the series that gave up their places had counted.",
           [](const EventTotals&, const Remainder& remainder) { return remainder.retired; });
  by_event("pending_events", "What new series have counted, and will show once they have been scraped at 0.",
           [](const EventTotals&, const Remainder& remainder) { return remainder.pending; });
  by_event("active_seconds_total", "Wall time for which the event had a counter.",
           [](const EventTotals& totals, const Remainder&) { return totals.active; });
  by_event("samples_total", "Samples that were counted.",
           [](const EventTotals& totals, const Remainder&) { return totals.samples; });
  if (const auto waits = shown.find(label("event", kOffCpuEvent)); waits != shown.end()) {
    lines += family("off_cpu_seconds_total",
                    "Time that threads spent off a CPU while off-cpu was counting, by reason.");
    for (std::size_t wait = 1; wait < kWaitNames.size(); ++wait)
      lines +=
          series("off_cpu_seconds_total", label("wait", kWaitNames.at(wait)), waits->second.by_wait.at(wait));
  }
  std::map<std::string_view, std::uint64_t> by_part;
  for (const auto& [event, totals] : shown) {
    if (!totals.part.empty()) by_part[totals.part] += totals.part_cycles;
  }
  if (!by_part.empty())
    lines +=
        family("topdown_cycles_total", "The machine's cycles, shared out as their issue slots were spent.");
  for (const auto& [part, cycles] : by_part)
    lines += series("topdown_cycles_total", label("part", part), cycles);

  each_counter<EventCounters>([&](const auto& field) {
    lines += family(field.metric, field.help);
    for (const auto& [event, totals] : shown)
      lines += series(field.metric, event, totals.counters.*field.member);
  });
  each_counter<WindowCounters>([&](const auto& field) {
    lines += family(field.metric, field.help) + series(field.metric, "", counters_.*field.member);
  });
  return lines;
}

std::string MetricsRegistry::own_metrics() const {
  return family("info", "The daemon's release, and how it samples.") +
         fmt::format("pmcsample_info{{{},{},{}}} 1\n", label("version", state_.version),
                     label("source", state_.source), label("backend", state_.backend)) +
         lone_metric("sampling", "1 while samples are being taken.", state_.sampling ? 1 : 0) +
         lone_metric("reload_failed", "1 if the last reload was refused.", state_.reload_failed ? 1 : 0) +
         lone_metric("store_bytes", "The size of the store's files.", state_.store.bytes) +
         lone_metric("store_failing", "1 while the store cannot be written.",
                     state_.store.problem.empty() ? 0 : 1) +
         lone_metric("store_dropped_samples_total", "Samples that were counted here and could not be stored.",
                     state_.store.samples_dropped) +
         lone_metric("store_repairs_total",
                     "Times that the store was found damaged, deleted, moved or changed.",
                     state_.store.repairs) +
         lone_metric("store_damaged_bytes", "The size of the damaged files that the store keeps.",
                     state_.store.damaged_bytes) +
         lone_metric("naming_files", "Files whose names are overdue.", state_.files_behind) +
         lone_metric("naming_wait_seconds", "How long the oldest of those files has waited.",
                     state_.files_behind_for) +
         lone_metric("naming_maps", "Runtimes whose maps have not been read to the end.",
                     state_.maps_behind) +
         lone_metric("daemon_cpu_seconds_total",
                     "The daemon's own CPU time, without the sampling interrupts.",
                     os::read_clock(CLOCK_PROCESS_CPUTIME_ID)) +
         lone_metric("daemon_resident_bytes", "The daemon's resident memory.", resident_bytes()) +
         overhead_metrics(state_.overhead);
}

std::string MetricsRegistry::scrape(const std::string& scraper) {
  const std::lock_guard lock(mutex_);
  hand_over();
  return event_metrics(audience_.scrape(scraper, tick())) + own_metrics();
}

std::string MetricsRegistry::file_text() {
  const std::lock_guard lock(mutex_);
  hand_over();
  return event_metrics(audience_.write_file(tick())) + own_metrics();
}

std::string MetricsRegistry::totals() {
  const std::lock_guard lock(mutex_);
  return event_metrics(INT64_MAX) + own_metrics();
}

}  // namespace pmc::web
