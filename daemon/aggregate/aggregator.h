// SPDX-License-Identifier: GPL-2.0-or-later
// Adds samples up into the counts of one window.
#pragma once

#include <memory>
#include <vector>

#include "aggregate/index.h"
#include "model/record.h"
#include "model/tally.h"

namespace pmc::aggregate {

class Aggregator {
 public:
  /// A window should be cut early at this many entries, which take about 10 MiB.
  static constexpr std::size_t kMostEntries = 200'000;

  /// With `keep_rows`, each sample is also kept by itself.
  explicit Aggregator(bool keep_rows) : keep_rows_(keep_rows) {}

  void add(const Sample& sample, const std::shared_ptr<const Task>& task, Place place);

  [[nodiscard]] bool full() const {
    return tally_.window.counts.size() + tally_.places.size() + tally_.rows.size() >= kMostEntries;
  }

  /// The window's tasks, places, counts and rows. The next sample begins a new one.
  Tally take();

 private:
  std::uint32_t intern(const std::shared_ptr<const Task>& task);
  std::uint32_t intern(Place place);

  bool keep_rows_;
  Tally tally_;
  /// Held so that no new task can take the address of one that is indexed.
  std::vector<std::shared_ptr<const Task>> tasks_;
  Index task_index_;
  Index place_index_;
  Index count_index_;
};

}  // namespace pmc::aggregate
