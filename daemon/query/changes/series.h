// SPDX-License-Identifier: GPL-2.0-or-later
// Each row's rate, window by window, from as many of a range's windows as have been read.
#pragma once

#include <map>
#include <set>

#include "query/changes/steps.h"
#include "query/grouping.h"
#include "query/history.h"

namespace pmc::query {

/// A range's windows: those of each host together, in the order of their writing.
class WindowList {
 public:
  explicit WindowList(History& history);

  [[nodiscard]] std::size_t size() const { return windows_.size(); }
  [[nodiscard]] const WindowSpan& span(std::size_t index) const { return windows_[index].span; }
  [[nodiscard]] const SelectedRun& run(std::size_t index) const { return *windows_[index].run; }
  /// It is size() for a window that is not among them.
  [[nodiscard]] std::size_t index_of(const ScannedWindow& window) const;

  struct Host {
    std::size_t begin = 0;
    std::size_t end = 0;
  };
  [[nodiscard]] const std::vector<Host>& hosts() const { return hosts_; }
  [[nodiscard]] const Host& host_of(std::size_t index) const;

 private:
  std::vector<ScannedWindow> windows_;
  std::map<std::tuple<const SelectedRun*, WindowId, WallTime>, std::size_t> indices_;
  std::vector<Host> hosts_;
};

class RowSeries : private Visitor {
 public:
  RowSeries(History& history, const WindowList& windows, const Keys& keys);

  /// Reads those of the windows that it has not read yet. Returns that scan's overview. Throws Error.
  Overview read(std::set<std::size_t> wanted);
  [[nodiscard]] bool has_read(std::size_t window) const { return read_[window]; }
  [[nodiscard]] std::size_t windows_read() const { return std::ranges::count(read_, true); }
  /// The work so far, as Overview::work.
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

  struct RowStep {
    std::string event;
    Unit unit = Unit::count;
    std::vector<Label> labels;
    double before = 0;
    double after = 0;
    double whole = 0;  ///< The event's mean rate.
    // Windows: the first of the old level, the first of the new, and the last of the new.
    std::size_t first = 0;
    std::size_t at = 0;
    std::size_t last = 0;
  };
  struct Found {
    std::vector<RowStep> steps;                 ///< By event, and the largest first.
    std::vector<std::vector<Label>> recurring;  ///< The rows that come and go, the largest first.
    std::size_t most_points = 0;                ///< In any series.
  };
  [[nodiscard]] Found search() const;

 private:
  struct Entry {
    std::uint32_t window = 0;
    float total = 0;
  };
  struct RowEntries {
    std::vector<Entry> entries;
    Amount amount;
  };
  struct EventEntries {
    std::string name;
    Unit unit = Unit::count;
    std::vector<RowEntries> rows;
    std::vector<double> seconds;  ///< These two are by window.
    std::vector<double> totals;
  };
  /// The windows in which an event counted on one host.
  struct Axis {
    const EventEntries* event = nullptr;
    std::vector<Point> points;  ///< Without rates.
    std::vector<std::size_t> windows;
    std::vector<std::uint32_t> points_of_windows;
    double whole = 0;
    std::vector<std::size_t> rows;  ///< Those that are large enough to have a step.
  };

  void begin(const ScannedWindow& window) override;
  void hit(const Hit& hit) override;
  [[nodiscard]] Axis axis_of(const EventEntries& event, const WindowList::Host& host) const;
  [[nodiscard]] std::size_t first_window_of(const Axis& axis, std::size_t point) const;

  History& history_;
  const WindowList& windows_;
  Keys keys_;
  Grouping grouping_;
  std::vector<bool> read_;
  std::vector<EventEntries> events_;
  std::vector<EventEntries> fresh_;  ///< Of the scan at hand, which numbers events in its own way.
  std::uint32_t window_ = 0;
  std::uint64_t hits_ = 0;
};

}  // namespace pmc::query
