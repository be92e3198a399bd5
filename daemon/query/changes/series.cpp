// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/changes/series.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "query/compare/matching.h"

namespace pmc::query {
namespace {

/// Of the event's mean rate.
constexpr double kLeastStepPart = 0.001;
constexpr std::uint64_t kFewestRowSamples = 20;
/// For all rows together. The tests are approximate, so this leaves room below the 5% that is promised.
constexpr double kFalseAlarmsInSteps = 0.02;
constexpr std::uint32_t kNoPoint = UINT32_MAX;

/// A function keeps its row through a new build, though the compiler may cut it up in another way.
Grouping::Relabel by_stable_names(const Keys& keys) {
  return [keys](const LabelInput& input, std::vector<Label>& labels) {
    const Code* code = input.hit.code;
    if (code != nullptr && code->named) rename_function(keys, *code, stable_name(code->name), labels);
  };
}

/// What roll-ups fold together changes with the age of a window, and not with the work.
bool is_folded(const std::vector<Label>& labels) {
  return std::ranges::any_of(labels, [](const Label& label) {
    const std::string name = label_text(label);
    return name.starts_with("[rare ") || name == "[other modules]" || name == "[other processes]";
  });
}

double seconds_in(const WindowSpan& span) {
  return static_cast<double>(span.to - span.from) / kSecond;
}

}  // namespace

WindowList::WindowList(History& history) : windows_(history.windows()) {
  std::erase_if(windows_, [](const ScannedWindow& window) { return window.span.to <= window.span.from; });
  // The runs of several folders need not be in order.
  std::ranges::stable_sort(windows_, [](const ScannedWindow& one, const ScannedWindow& other) {
    const auto place = [](const SelectedRun* run) {
      return std::tie(run->stored.run.host, run->stored.run.started);
    };
    return one.run != other.run && place(one.run) < place(other.run);
  });
  for (std::size_t index = 0; index < size(); ++index) {
    indices_[{&run(index), span(index).id, span(index).from}] = index;
    if (index == 0 || run(index).stored.run.host != run(index - 1).stored.run.host) hosts_.push_back({index});
    hosts_.back().end = index + 1;
  }
}

std::size_t WindowList::index_of(const ScannedWindow& window) const {
  const auto found = indices_.find({window.run, window.span.id, window.span.from});
  return found == indices_.end() ? size() : found->second;
}

const WindowList::Host& WindowList::host_of(std::size_t index) const {
  return *std::ranges::upper_bound(hosts_, index, {}, &Host::end);
}

RowSeries::RowSeries(History& history, const WindowList& windows, const Keys& keys)
    : history_(history),
      windows_(windows),
      keys_(keys),
      grouping_(keys, 1, by_stable_names(keys)),
      read_(windows.size()) {}

void RowSeries::begin(const ScannedWindow& window) {
  grouping_.begin(*window.run, 0);
  window_ = windows_.index_of(window);
  fresh_.resize(std::max(fresh_.size(), window.active.size()));
  for (std::size_t event = 0; event < window.active.size(); ++event) {
    fresh_[event].seconds.resize(windows_.size());
    fresh_[event].totals.resize(windows_.size());
    fresh_[event].seconds[window_] = static_cast<double>(window.active[event]) / kSecond;
  }
}

void RowSeries::hit(const Hit& hit) {
  if (hit.event >= fresh_.size() || fresh_[hit.event].totals.empty()) return;
  EventEntries& event = fresh_[hit.event];
  event.totals[window_] += static_cast<double>(hit.amount.total);
  const std::size_t row = grouping_.row_of(hit);
  if (row >= event.rows.size()) event.rows.resize(row + 1);
  auto& [entries, amount] = event.rows[row];
  if (entries.empty() || entries.back().window != window_) entries.push_back({window_});
  entries.back().total += static_cast<float>(hit.amount.total);
  amount += hit.amount;
}

Overview RowSeries::read(std::set<std::size_t> wanted) {
  std::erase_if(wanted, [this](std::size_t window) { return has_read(window); });
  const auto picks = [&](const ScannedWindow& window) { return wanted.contains(windows_.index_of(window)); };
  const unsigned fields = fields_of(keys_);
  const bool by_code_alone = (fields & (kOwnerField | kStateField | kWaitField)) == 0;
  Overview overview = history_.scan({.grain = grain_for(fields),
                                     .each_window = true,
                                     .least_function = by_code_alone ? kLeastStepPart / 10 : 0,
                                     .picks = picks},
                                    *this);
  for (std::size_t index = 0; index < fresh_.size(); ++index) {
    EventEntries& more = fresh_[index];
    more.name = overview.events[index].name;
    more.unit = overview.events[index].unit;
    const auto event = std::ranges::find(events_, more.name, &EventEntries::name);
    if (event == events_.end()) {
      events_.push_back(std::move(more));
      continue;
    }
    for (const std::size_t window : wanted) {
      event->seconds[window] = more.seconds[window];
      event->totals[window] = more.totals[window];
    }
    event->rows.resize(std::max(event->rows.size(), more.rows.size()));
    for (std::size_t row = 0; row < more.rows.size(); ++row) {
      auto& [entries, amount] = event->rows[row];
      entries.insert(entries.end(), more.rows[row].entries.begin(), more.rows[row].entries.end());
      amount += more.rows[row].amount;
    }
  }
  fresh_.clear();
  hits_ += overview.work;
  for (const std::size_t window : wanted) read_[window] = true;
  return overview;
}

RowSeries::Axis RowSeries::axis_of(const EventEntries& event, const WindowList::Host& host) const {
  Axis axis{.event = &event, .points_of_windows = std::vector(windows_.size(), kNoPoint)};
  double unread = 0;  // Since the last point.
  for (std::size_t window = host.begin; window < host.end; ++window) {
    if (!has_read(window)) unread += seconds_in(windows_.span(window));
    if (event.seconds[window] <= 0) continue;
    if (!axis.points.empty()) axis.points.back().weight += unread /= 2;
    axis.points_of_windows[window] = axis.points.size();
    axis.points.push_back(
        {0, event.seconds[window], seconds_in(windows_.span(window)) + std::exchange(unread, 0)});
    axis.windows.push_back(window);
  }
  double weight = 0;
  for (std::size_t point = 0; point < axis.points.size(); ++point) {
    weight += axis.points[point].weight;
    axis.whole += axis.points[point].weight * event.totals[axis.windows[point]] / axis.points[point].seconds;
  }
  if (axis.points.size() < 2 * kFewestPoints) return axis;
  axis.whole /= weight;
  const auto is_high = [&](const Entry& entry) {
    return axis.points_of_windows[entry.window] != kNoPoint &&
           entry.total >= kLeastStepPart * axis.whole * event.seconds[entry.window];
  };
  for (std::size_t row = 0; row < event.rows.size(); ++row) {
    const auto& [entries, amount] = event.rows[row];
    const bool has_samples = amount.samples >= kFewestRowSamples || (amount.samples == 0 && amount.total > 0);
    if (has_samples && std::ranges::count_if(entries, is_high) > 1 && !is_folded(grouping_.labels(row)))
      axis.rows.push_back(row);
  }
  return axis;
}

/// Between two points that are not neighbours, the middle is the best guess.
std::size_t RowSeries::first_window_of(const Axis& axis, std::size_t point) const {
  const std::size_t window = axis.windows[point];
  return point == 0 || has_read(window - 1) ? window : (axis.windows[point - 1] + window + 1) / 2;
}

RowSeries::Found RowSeries::search() const {
  std::vector<Axis> axes;
  std::size_t series = 0;
  Found found;
  for (const EventEntries& event : events_) {
    for (const WindowList::Host& host : windows_.hosts()) {
      series += axes.emplace_back(axis_of(event, host)).rows.size();
      found.most_points = std::max(found.most_points, axes.back().points.size());
    }
  }
  std::multimap<double, std::size_t, std::greater<>> recurring;  // By their part of the event.
  for (Axis& axis : axes) {
    for (const std::size_t row : axis.rows) {
      const auto& [entries, amount] = axis.event->rows[row];
      for (Point& point : axis.points) point.rate = 0;
      for (const auto& [window, total] : entries) {
        if (const std::uint32_t point = axis.points_of_windows[window]; point != kNoPoint)
          axis.points[point].rate += total / axis.points[point].seconds;
      }
      const auto total = static_cast<double>(amount.total);
      const auto [steps, recurs] =
          find_steps(axis.points, {amount.squares / total, kLeastStepPart * axis.whole,
                                   kFalseAlarmsInSteps / static_cast<double>(series)});
      if (recurs) recurring.emplace(total / axis.whole, row);
      for (std::size_t index = 0; index < steps.size(); ++index) {
        found.steps.push_back({axis.event->name, axis.event->unit, grouping_.labels(row), steps[index].before,
                               steps[index].after, axis.whole,
                               first_window_of(axis, index == 0 ? 0 : steps[index - 1].at),
                               first_window_of(axis, steps[index].at),
                               index + 1 == steps.size() ? axis.windows.back()
                                                         : first_window_of(axis, steps[index + 1].at) - 1});
      }
    }
  }
  const auto place_of = [&](const RowStep& step) {
    return std::tuple(std::ranges::find(events_, step.event, &EventEntries::name),
                      -std::abs(step.after - step.before), step.at);
  };
  std::ranges::sort(found.steps, [&](const RowStep& one, const RowStep& other) {
    return place_of(one) != place_of(other) ? place_of(one) < place_of(other) : one.labels < other.labels;
  });
  std::set<std::size_t> listed;
  for (const auto& [size, row] : recurring) {
    if (listed.insert(row).second) found.recurring.push_back(grouping_.labels(row));
  }
  return found;
}

}  // namespace pmc::query
