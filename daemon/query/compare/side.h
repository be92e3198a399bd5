// SPDX-License-Identifier: GPL-2.0-or-later
// One side of a comparison: each row's sum, and how it varies from window to window or from run to run.
#pragma once

#include <optional>
#include <vector>

#include "query/compare/comparison.h"
#include "query/grouping.h"
#include "query/statistics.h"

namespace pmc::query {

class Side : public Visitor {
 public:
  Side(Grouping& grouping, Per per) : grouping_(grouping), per_(per) {}

  void begin(const ScannedWindow& window) override;
  void hit(const Hit& hit) override;

  /// After the scan that gave `overview`. Without a row, the whole event.
  Observed observed(const Overview& overview, std::size_t event, std::optional<std::size_t> row);

 private:
  /// One row's figures for one event. A stretch is a window or a run.
  struct Cell {
    Amount amount;
    std::uint64_t unsampled = 0;
    Series series;
    double lowest = 0;  ///< Of the stretches in which it had any events.
    double highest = 0;
    std::size_t stretches = 0;
    double open_total = 0;  ///< In the stretch that was last seen.
    double open_length = 0;
    std::size_t open_stretch = 0;

    void add(const Amount& more, std::size_t stretch, double length);
    void close_stretch();
  };
  struct EventCells {
    std::vector<Cell> rows;
    Cell whole;
    Exposure exposure;
    double length = 0;  ///< Of the stretch at hand; 0 until the event counts in it.
  };

  EventCells& cells_of(std::size_t event);

  Grouping& grouping_;
  Per per_;
  std::vector<EventCells> events_;
  const SelectedRun* run_ = nullptr;
  std::size_t stretch_ = 0;
};

}  // namespace pmc::query
