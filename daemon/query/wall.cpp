// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/wall.h"

#include <algorithm>
#include <utility>

#include "events/names.h"

namespace pmc::query {
namespace {

std::array<Nanos, 2> active_by_part(const store::WindowStats& stats, Catalog& catalog) {
  std::array<Nanos, 2> active{};
  for (const store::EventStats& event : stats.events) {
    const auto* const part = std::ranges::find(kWallParts, catalog.event(event.event).name);
    if (part != kWallParts.end()) active.at(part - kWallParts.begin()) += event.active;
  }
  return active;
}

/// It rounds the running sum and not each total, so a window's groups and its rows still add up alike.
class Scaler {
 public:
  explicit Scaler(double factor) : factor_(factor) {}

  void scale(std::uint64_t& total, double& squares) {
    constexpr double kMostTotal = 0x1p63;
    sum_ += total;
    const auto scaled = static_cast<std::uint64_t>(std::min(static_cast<double>(sum_) * factor_, kMostTotal));
    total = scaled - std::exchange(scaled_sum_, scaled);
    squares *= factor_ * factor_;
  }

 private:
  double factor_;
  std::uint64_t sum_ = 0;
  std::uint64_t scaled_sum_ = 0;
};

void scale_part(std::string_view part, double factor, store::Summary& summary, store::Detail& detail,
                Catalog& catalog) {
  const auto is_of_part = [&](const store::Group& group) {
    return catalog.event(group.key.event).name == part;
  };
  // Idle CPUs and idle threads may be left out, so they are rounded apart.
  for (const bool idle : {false, true}) {
    const auto wanted = [&](const store::Group& group) {
      const CpuState& state = group.key.state;
      return (state.context == Context::idle || (state.flags & kIdleThread) != 0) == idle &&
             is_of_part(group);
    };
    for (std::vector<store::Group>* groups : {&summary.groups, &detail.groups}) {
      Scaler scaler(factor);
      for (store::Group& group : *groups) {
        if (wanted(group)) scaler.scale(group.amount.total, group.amount.squares);
      }
    }
    Scaler scaler(factor);
    for (store::Row& row : detail.rows) {
      if (wanted(detail.groups[row.group])) scaler.scale(row.total, row.squares);
    }
    Scaler of_instructions(factor);
    for (auto& [key, amount] : detail.instructions) {
      if (wanted({key.group})) of_instructions.scale(amount.total, amount.squares);
    }
  }
}

}  // namespace

bool asks_for_wall(const Filter& filter) {
  return std::ranges::count(filter.events, events::kWallPreset) > 0;
}

bool is_wall_part(std::string_view event) {
  return std::ranges::count(kWallParts, event) > 0;
}

EventKind as_wall(EventKind part) {
  part.name = events::kWallPreset;
  part.meaning = "all of each thread's time: cpu-clock and off-cpu together";
  return part;
}

bool wall_parts_differ(const store::WindowStats& stats, Catalog& catalog) {
  const auto [running, waiting] = active_by_part(stats, catalog);
  return running > 0 && waiting > 0 && running != waiting;
}

bool join_wall_parts(store::Summary& summary, store::Detail& detail, Catalog& catalog) {
  const std::array<Nanos, 2> active = active_by_part(summary.stats, catalog);
  const auto [shorter, longer] = std::ranges::minmax(active);
  Nanos joined = shorter > 0 ? longer : 0;
  for (store::EventStats& event : summary.stats.events) {
    if (is_wall_part(catalog.event(event.event).name)) event.active = std::exchange(joined, 0);
  }
  if (shorter <= 0) return longer <= 0;
  if (shorter < longer) {
    scale_part(kWallParts.at(active[0] == shorter ? 0 : 1),
               static_cast<double>(longer) / static_cast<double>(shorter), summary, detail, catalog);
  }
  return true;
}

}  // namespace pmc::query
