// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/meter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <tuple>

#include "os/clock.h"
#include "os/file.h"
#include "text/escape.h"

namespace pmc::publish {
namespace {

constexpr std::size_t kLongestLabel = 200;
constexpr const char* kOtherLabels = R"(module="[other]",container="[other]")";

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

template <typename Value>
std::string lone_metric(std::string_view name, std::string_view help, Value value) {
  return family(name, help) + fmt::format("pmcsample_{} {}\n", name, value);
}

double in_seconds(Nanos time) {
  return static_cast<double>(time) / kSecond;
}

std::uint64_t resident_bytes() {
  std::uint64_t size = 0;
  std::uint64_t resident = 0;
  std::istringstream(os::read_line("/proc/self/statm")) >> size >> resident;
  return resident * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

/// The window's totals by event and by the labels of module and container.
std::map<std::pair<std::string, std::string>, std::uint64_t> totals_by_series(const Window& window) {
  std::map<std::tuple<std::uint16_t, std::uint32_t, std::string_view>, std::uint64_t> sums;
  for (const Count& count : window.counts) {
    const std::uint32_t module = window.functions[window.frames[count.key.frame].function].module;
    sums[{count.key.event, module, window.tasks[count.key.task].container}] += count.total;
  }
  std::map<std::pair<std::string, std::string>, std::uint64_t> totals;
  for (const auto& [key, total] : sums) {
    const auto& [event, module, container] = key;
    totals[{label("event", window.events[event].name),
            label("module", window.modules[module].name) + "," + label("container", container)}] += total;
  }
  return totals;
}

}  // namespace

void Meter::limit_series(std::size_t most) {
  const std::lock_guard lock(mutex_);
  most_series_ = most;
  retire(most, INT64_MAX);
}

void Meter::set_vitals(Vitals vitals) {
  const std::lock_guard lock(mutex_);
  vitals_ = std::move(vitals);
}

void Meter::retire(std::size_t most, Nanos cutoff) {
  if (series_.size() <= most) return;
  std::multimap<Nanos, decltype(series_)::iterator> stale;
  for (auto at = series_.begin(); at != series_.end(); ++at) {
    if (at->second.moved_at < cutoff) stale.emplace(at->second.moved_at, at);
  }
  for (auto next = stale.begin(); next != stale.end() && series_.size() > most; ++next) {
    events_[next->second->first.first].retired += next->second->second.total;
    series_.erase(next->second);
  }
}

void Meter::add(const Window& window) {
  const auto totals = totals_by_series(window);
  const Nanos now = window.monotonic_from + window.duration;
  const std::lock_guard lock(mutex_);

  std::vector<EventTotals*> by_index;
  for (const EventSpan& span : window.events) {
    EventTotals& event = *by_index.emplace_back(&events_[label("event", span.name)]);
    event.active += span.active;
    event.throttled += span.throttled;
    for (std::size_t reason = 0; reason < kLossReasons; ++reason)
      event.lost.at(reason) += span.lost.at(reason);
  }
  for (const Count& count : window.counts) by_index[count.key.event]->samples += count.samples;

  std::multimap<std::uint64_t, const Key*, std::greater<>> newcomers;
  for (const auto& [key, total] : totals) {
    if (const auto known = series_.find(key); known != series_.end()) {
      known->second = {known->second.total + total, now};
    } else {
      newcomers.emplace(total, &key);
    }
  }
  retire(most_series_ - std::min(most_series_, newcomers.size()), now - kRetiringAge);
  for (const auto& [total, key] : newcomers) {
    if (series_.size() < most_series_ && key->second != kOtherLabels) {
      series_[*key] = {total, now};
    } else {
      events_[key->first].other += total;
    }
  }
}

std::string Meter::event_metrics() const {
  std::string lines = family("events_total",
                             "Events (for clocks, nanoseconds) while the event had a counter. Its rate over "
                             "that of pmcsample_active_seconds_total is events a second.");
  for (const auto& [key, series] : series_) {
    lines += fmt::format("pmcsample_events_total{{{},{}}} {}\n", key.first, key.second, series.total);
  }
  for (const auto& [event, totals] : events_) {
    lines += fmt::format("pmcsample_events_total{{{},{}}} {}\n", event, kOtherLabels, totals.other);
  }
  const auto by_event = [&](const char* name, const char* help, const auto& value) {
    lines += family(name, help);
    for (const auto& [event, totals] : events_) {
      lines += fmt::format("pmcsample_{}{{{}}} {}\n", name, event, value(totals));
    }
  };
  by_event("retired_events_total", "What the series that were dropped for standing still had counted.",
           [](const EventTotals& totals) { return totals.retired; });
  by_event("active_seconds_total", "Wall time for which the event had a counter.",
           [](const EventTotals& totals) { return in_seconds(totals.active); });
  by_event("throttled_seconds_total", "Time in which the event was throttled, summed over CPUs.",
           [](const EventTotals& totals) { return in_seconds(totals.throttled); });
  by_event("samples_total", "Samples that were counted.",
           [](const EventTotals& totals) { return totals.samples; });

  lines += family("lost_samples_total", "Samples that were taken and not counted.");
  for (const auto& [event, totals] : events_) {
    for (std::size_t reason = 0; reason < kLossReasons; ++reason) {
      if (reason == static_cast<std::size_t>(LossReason::store_failed)) continue;
      lines += fmt::format("pmcsample_lost_samples_total{{{},reason=\"{}\"}} {}\n", event,
                           kLossNames.at(reason), totals.lost.at(reason));
    }
  }
  return lines;
}

std::string Meter::own_metrics() const {
  return family("info", "The daemon's release, and how it samples.") +
         fmt::format("pmcsample_info{{{},{},{}}} 1\n", label("version", vitals_.version),
                     label("source", vitals_.source), label("backend", vitals_.backend)) +
         lone_metric("sampling", "1 while samples are being taken.", vitals_.sampling ? 1 : 0) +
         lone_metric("reload_failed", "1 if the last reload was refused.", vitals_.reload_failed ? 1 : 0) +
         lone_metric("store_bytes", "The size of the store's folder.", vitals_.store.bytes) +
         lone_metric("store_failing", "1 while the store cannot be written.",
                     vitals_.store.problem.empty() ? 0 : 1) +
         lone_metric("store_dropped_samples_total", "Samples that were counted here and could not be stored.",
                     vitals_.store.samples_dropped) +
         lone_metric("daemon_cpu_seconds_total",
                     "The daemon's own CPU time, without the sampling interrupts.",
                     in_seconds(os::read_clock(CLOCK_PROCESS_CPUTIME_ID))) +
         lone_metric("daemon_resident_bytes", "The daemon's resident memory.", resident_bytes());
}

std::string Meter::exposition() const {
  const std::lock_guard lock(mutex_);
  return event_metrics() + own_metrics();
}

}  // namespace pmc::publish
