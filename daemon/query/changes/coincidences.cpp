// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/changes/coincidences.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pmc::query {
namespace {

/// What happened within so many windows of a step coincides with it. As many again tell what was there
/// before.
constexpr std::size_t kNear = 2;
/// A build or a process matters if it has this part of the event, or half the step's size.
constexpr double kNotablePart = 0.05;
constexpr std::size_t kMostOfAKind = 3;

}  // namespace

WindowList::Host Surroundings::around(std::size_t moment) const {
  const WindowList::Host& host = windows_.host_of(moment);
  return {moment - std::min(2 * kNear, moment - host.begin), std::min(moment + 2 * kNear, host.end)};
}

void Surroundings::begin(const ScannedWindow& window) {
  open_ = &counts_[windows_.index_of(window)];
  for (const Nanos active : window.active)
    open_->push_back({.seconds = static_cast<double>(active) / kSecond});
}

void Surroundings::hit(const Hit& hit) {
  if (hit.event >= open_->size() || hit.unsampled()) return;
  const auto total = static_cast<double>(hit.amount.total);
  (*open_)[hit.event].modules[hit.module] += total;
  (*open_)[hit.event].processes[{hit.owner, hit.thread != nullptr ? hit.thread->pid : 0}] += total;
}

void Surroundings::read(const std::set<std::size_t>& moments, bool pids) {
  std::set<std::size_t> wanted;
  for (const std::size_t moment : moments) {
    for (auto [window, end] = around(moment); window < end; ++window) {
      if (!seen_.contains(window)) wanted.insert(window);
    }
  }
  if (wanted.empty()) return;
  const auto picks = [&](const ScannedWindow& window) { return wanted.contains(windows_.index_of(window)); };
  const Overview overview =
      history_.scan({.grain = pids ? Grain::instruction : Grain::module, .picks = picks}, *this);
  for (const auto& [window, events] : std::exchange(counts_, {})) {
    for (std::size_t event = 0; event < events.size(); ++event) {
      const auto& [modules, processes, seconds] = events[event];
      if (seconds <= 0) continue;
      Seen& seen = seen_[window][overview.events[event].name];
      seen.seconds = seconds;
      for (const auto& [module, total] : modules) {
        if (traits_of(module->kind).in_file)
          seen.builds[{module->name, build_label(*module)}] += total / seconds;
      }
      for (const auto& [process, total] : processes)
        seen.processes[{process.first->process, process.second == 0 ? "" : std::to_string(process.second)}] +=
            total / seconds;
    }
  }
}

void Surroundings::add_actors(const RowSeries::RowStep& step, const std::string& module,
                              std::vector<Coincidence>& found) {
  struct Life {
    std::size_t first = SIZE_MAX;
    std::size_t last = 0;
    double peak = 0;
  };
  std::map<Actor, Life> builds;
  std::map<Actor, Life> processes;
  Life all;
  const auto note = [](Life& life, std::size_t window, double rate) {
    life = {std::min(life.first, window), window, std::max(life.peak, rate)};
  };
  const auto [begin, end] = around(step.at);
  const auto has_pids = [&](std::size_t window) {
    const Rates& rates = seen_[window][step.event].processes;
    return rates.empty() || !rates.rbegin()->first.second.empty();
  };
  bool by_pid = true;
  for (std::size_t window = begin; window < end; ++window) by_pid = by_pid && has_pids(window);
  for (std::size_t window = begin; window < end; ++window) {
    const Seen& seen = seen_[window][step.event];
    if (seen.seconds > 0) note(all, window, 0);
    for (const auto& [build, rate] : seen.builds) note(builds[build], window, rate);
    for (const auto& [process, rate] : seen.processes)
      note(processes[{process.first, by_pid ? process.second : ""}], window, rate);
  }

  const double notable = std::min(kNotablePart * step.whole, std::abs(step.after - step.before) / 2);
  const auto is_new = [&](const Life& life) {
    return life.first > all.first && life.first + kNear >= step.at && life.first <= step.at + kNear &&
           life.last == all.last;
  };
  const auto has_ended = [&](const Life& life) {
    return life.first == all.first && life.last < all.last && life.last + 1 + kNear >= step.at;
  };
  std::multimap<double, Coincidence, std::greater<>> largest;
  for (const auto& [build, life] : builds) {
    const auto earliest = builds.lower_bound({build.first, ""});
    const bool replaces =
        std::any_of(earliest, builds.lower_bound({build.first + '\0', ""}),
                    [&, first = life.first](const auto& other) { return other.second.first < first; });
    if (is_new(life) && replaces && (life.peak >= notable || build.first == module))
      largest.insert(
          {life.peak,
           {Coincidence::Kind::new_build, build.first, build.second, windows_.span(life.first).from}});
  }
  for (const auto& [process, life] : processes) {
    if (life.peak < notable || process.first.starts_with('[')) continue;
    if (is_new(life))
      largest.insert(
          {life.peak,
           {Coincidence::Kind::new_process, process.first, process.second, windows_.span(life.first).from}});
    if (has_ended(life))
      largest.insert(
          {life.peak,
           {Coincidence::Kind::ended_process, process.first, process.second, windows_.span(life.last).to}});
  }
  std::map<Coincidence::Kind, std::size_t> listed;
  for (const auto& [rate, coincidence] : largest) {
    if (listed[coincidence.kind]++ < kMostOfAKind) found.push_back(coincidence);
  }
}

std::vector<Coincidence> Surroundings::of(const RowSeries::RowStep& step, const std::string& module,
                                          std::vector<std::string>& warnings) {
  const auto [begin, end] = around(step.at);
  const std::size_t first = std::max(begin + kNear, step.at) - kNear;
  const std::size_t last = std::min(step.at + kNear, end) - 1;
  std::vector<Coincidence> found;
  // A program may send many markers. Those that can name a range say most.
  constexpr std::size_t kMostMarkersRead = 1000;
  std::vector<Marker> markers =
      history_.markers_in({windows_.span(first).from, windows_.span(last).to}, kMostMarkersRead, warnings);
  std::ranges::stable_sort(markers, {}, [&](const Marker& marker) {
    return std::pair(!marker.trusted, std::abs(marker.time - windows_.span(step.at).from));
  });
  for (const Marker& marker : std::span(markers).first(std::min(markers.size(), kMostOfAKind)))
    found.push_back({Coincidence::Kind::marker, marker.name,
                     marker.value == Label() ? "" : label_text(marker.value), marker.time});
  for (std::size_t window = first + 1; window <= last; ++window) {
    if (&windows_.run(window) != &windows_.run(window - 1))
      found.push_back({Coincidence::Kind::new_run, std::to_string(windows_.run(window).stored.id), "",
                       windows_.span(window).from});
  }
  add_actors(step, module, found);
  std::ranges::stable_sort(found, {}, &Coincidence::kind);
  return found;
}

}  // namespace pmc::query
