// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/turn_clocks.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pmc::aggregate {

TurnClocks::TurnClocks(const std::vector<Event>& events, Nanos start)
    : clocks_(events::topdown::turn_clocks(events)),
      in_turn_(clocks_.size()),
      first_(events.size()),
      since_(start) {}

void TurnClocks::select(Nanos time, std::uint32_t group) {
  time = std::max(time, since_);
  for (std::size_t clock = 0; clock < clocks_.size(); ++clock) {
    if (clocks_[clock].runs_in(selected_)) in_turn_[clock] += time - since_;
  }
  since_ = time;
  selected_ = group;
}

void TurnClocks::mark(Sample& sample) const {
  const auto clock = std::ranges::find_if(clocks_, [&](const events::topdown::TurnClock& each) {
    return each.cycles == sample.event && each.runs_in(selected_) &&
           (each.cpus.empty() || std::ranges::binary_search(each.cpus, sample.cpu));
  });
  if (clock != clocks_.end()) sample.event = static_cast<std::uint16_t>(first_ + (clock - clocks_.begin()));
}

void TurnClocks::add_spans(Window& window) {
  for (std::size_t clock = 0; clock < clocks_.size(); ++clock) {
    EventSpan span{window.events.at(clocks_[clock].cycles).kind};
    span.kind.name = clocks_[clock].name;
    span.kind.meaning = "the samples of cycles that were taken while these events had their turn";
    // Cycles may have lost their counter for a part of the window.
    const double counted = static_cast<double>(window.events[clocks_[clock].cycles].active) /
                           static_cast<double>(std::max<Nanos>(window.duration, 1));
    span.active = std::llround(counted * static_cast<double>(std::exchange(in_turn_[clock], 0)));
    window.events.push_back(std::move(span));
  }
}

void TurnClocks::finish(Tally& tally, Nanos time) {
  if (clocks_.empty()) return;
  select(time, selected_);
  Window& window = tally.window;
  add_spans(window);
  const auto give_back = [this](CountKey& key) {
    if (key.event >= first_) key.event = static_cast<std::uint16_t>(clocks_[key.event - first_].cycles);
  };
  std::vector<double> sampled(window.events.size());
  std::vector<std::uint32_t> copies(window.counts.size());  // By count; 0 for none.
  for (std::size_t index = 0; index < copies.size(); ++index) {
    const Count count = window.counts[index];
    give_back(window.counts[index].key);
    if (count.samples != 0) sampled[window.counts[index].key.event] += static_cast<double>(count.total);
    if (count.key.event < first_) continue;
    sampled[count.key.event] += static_cast<double>(count.total);
    copies[index] = static_cast<std::uint32_t>(window.counts.size());
    window.counts.push_back(count);
  }
  for (SampleRow& row : std::exchange(tally.rows, {})) {
    tally.rows.push_back(row);
    if (row.count = copies[row.count]; row.count != 0) tally.rows.push_back(std::move(row));
  }
  for (Operation& operation : window.operations) give_back(operation.count.key);
  share_unsampled(window, sampled);
}

/// The other events' totals hold what was counted and not sampled, so their clocks must too. It has no
/// moment, and goes to the clocks as the samples did, or else as the time did.
void TurnClocks::share_unsampled(Window& window, const std::vector<double>& sampled) const {
  for (std::size_t index = 0, end = window.counts.size(); index < end; ++index) {
    const Count whole = window.counts[index];
    if (whole.samples != 0) continue;
    const auto weight_of = [&](std::size_t clock) {
      if (clocks_[clock].cycles != whole.key.event) return 0.0;
      return sampled[whole.key.event] > 0 ? sampled[first_ + clock]
                                          : static_cast<double>(window.events[first_ + clock].active);
    };
    double all = 0;
    for (std::size_t clock = 0; clock < clocks_.size(); ++clock) all += weight_of(clock);
    all = std::max(all, sampled[whole.key.event]);
    for (std::size_t clock = 0; clock < clocks_.size(); ++clock) {
      if (weight_of(clock) <= 0) continue;
      Count& part = window.counts.emplace_back(whole);
      part.key.event = static_cast<std::uint16_t>(first_ + clock);
      part.total = std::llround(static_cast<double>(whole.total) * weight_of(clock) / all);
    }
  }
}

}  // namespace pmc::aggregate
