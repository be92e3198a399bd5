// SPDX-License-Identifier: GPL-2.0-or-later
// One side of a comparison: each row's sum, and how it varies from window to window or from run to run.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "query/compare/rows.h"
#include "query/statistics.h"

namespace pmc::query {

class Side : public Visitor {
 public:
  /// Stretches are dealt out to so many batches, which tell how events vary together.
  static constexpr std::size_t kBatches = 10;
  struct Batch {
    double total = 0;
    double seconds = 0;
  };
  using Batches = std::array<Batch, kBatches>;

  Side(ComparedRows& rows, Per per, bool inclusive) : rows_(rows), per_(per), inclusive_(inclusive) {}

  void begin(const ScannedWindow& window) override;
  void hit(const Hit& hit) override;

  /// After the scan that gave `overview`. Without a row, the whole event.
  Observed observed(const Overview& overview, std::size_t event, std::optional<std::size_t> row,
                    bool inclusive = false);
  /// Likewise. They only hold the windows that have several events.
  Batches batches(std::size_t event, std::optional<std::size_t> row);
  /// What is known to lie on the first instruction of its function.
  std::uint64_t at_entry(std::size_t event, std::size_t row) {
    return cells_of(event).rows.value(row).at_entry;
  }
  Amount amount(std::size_t event, std::optional<std::size_t> row);

 private:
  /// One row's figures for one event. A stretch is a window or a run.
  struct Cell {
    Amount amount;
    std::uint64_t unsampled = 0;
    std::uint64_t at_entry = 0;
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
  /// By row. Most nodes of a large tree have samples on one side only, and none of their own.
  class Cells {
   public:
    Cell& at(std::size_t row);
    [[nodiscard]] Cell value(std::size_t row) const {
      return row < places_.size() && places_[row] != 0 ? cells_[places_[row] - 1] : Cell();
    }

   private:
    std::vector<std::uint32_t> places_;  ///< From 1.
    std::deque<Cell> cells_;
  };
  struct EventCells {
    Cells rows;
    Cells inclusive_rows;
    Cell whole;
    std::vector<std::array<double, kBatches>> batch_totals;  ///< The whole's, and then by row.
    std::array<double, kBatches> batch_seconds{};
    Exposure exposure;
    double length = 0;  ///< Of the stretch at hand; 0 until the event counts in it.
  };

  EventCells& cells_of(std::size_t event);

  ComparedRows& rows_;
  Per per_;
  bool inclusive_;
  bool has_batches_ = false;  ///< In the window at hand.
  std::vector<EventCells> events_;
  const SelectedRun* run_ = nullptr;
  std::size_t stretch_ = 0;
};

}  // namespace pmc::query
