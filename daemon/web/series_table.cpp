// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/series_table.h"

#include <algorithm>
#include <cmath>

namespace pmc::web {
namespace {

constexpr double kCoolingSeconds = 60;
/// A newcomer must be this many times hotter, or equals would keep displacing each other.
constexpr double kClearlyHotter = 2;
/// Fewer may be chance.
constexpr double kEnoughSamples = 5;
/// A series that has stood still for this long gives way to any newcomer.
constexpr Nanos kRetiringAge = 10 * kMinute;

double rate_of(const Gain& gain, Nanos duration) {
  return gain.samples * kSecond / static_cast<double>(std::max(duration, kMillisecond));
}

double cooling(Nanos time) {
  return std::exp(-static_cast<double>(time) / kSecond / kCoolingSeconds);
}

}  // namespace

void SeriesTable::Series::gain(const Gain& gain, Nanos duration, Nanos now) {
  total += gain.total;
  mean_rate = mean_rate * cooling(now - moved) + gain.samples / kCoolingSeconds;
  last_rate = rate_of(gain, duration);
  moved = now;
}

double SeriesTable::Series::heat(Nanos now) const {
  return moved == now ? std::max(mean_rate, last_rate) : mean_rate * cooling(now - moved);
}

std::vector<SeriesTable::Table::iterator> SeriesTable::coldest_first(State state, Nanos now) {
  std::multimap<double, Table::iterator> by_heat;
  for (auto at = series_.begin(); at != series_.end(); ++at) {
    if (at->second.state == state) by_heat.emplace(at->second.heat(now), at);
  }
  std::vector<Table::iterator> order;
  order.reserve(by_heat.size());
  for (const auto& [heat, at] : by_heat) order.push_back(at);
  return order;
}

void SeriesTable::drop(Table::iterator series) {
  Remainder& remainder = remainders_[series->first.first];
  (series->second.shown ? remainder.retired : remainder.other) += series->second.total;
  series_.erase(series);
}

void SeriesTable::limit(std::size_t most, Nanos now) {
  const bool smaller = most < most_;
  most_ = most;
  if (!smaller) return;
  for (const State state : {State::displaced, State::counting, State::waiting}) {
    for (const Table::iterator series : coldest_first(state, now)) {
      if (series_.size() > most) drop(series);
    }
  }
}

void SeriesTable::add(const std::map<SeriesKey, Gain>& gains, Nanos duration, Nanos now) {
  std::multimap<double, const std::pair<const SeriesKey, Gain>*, std::greater<>> newcomers;
  for (const auto& each : gains) {
    const auto& [key, gain] = each;
    const auto known = series_.find(key);
    if (known == series_.end() && key.second != kOtherLabels) {
      newcomers.emplace(gain.samples, &each);
    } else if (known == series_.end() || known->second.state == State::displaced) {
      remainders_[key.first].other += gain.total;
    } else {
      known->second.gain(gain, duration, now);
    }
  }

  const std::size_t placed =
      std::ranges::count_if(series_, [](const auto& each) { return each.second.state != State::displaced; });
  std::size_t room = most_ - std::min(most_, placed);
  const auto rivals =
      newcomers.size() > room ? coldest_first(State::counting, now) : std::vector<Table::iterator>();
  auto rival = rivals.begin();
  for (const auto& [samples, newcomer] : newcomers) {
    const auto& [key, gain] = *newcomer;
    if (room == 0 && rival != rivals.end()) {
      Series& coldest = (*rival)->second;
      if (coldest.moved < now - kRetiringAge ||
          (samples >= kEnoughSamples && rate_of(gain, duration) > kClearlyHotter * coldest.heat(now))) {
        coldest.state = State::displaced;
        ++rival;
        ++room;
      }
    }
    if (room > 0) {
      --room;
      series_[key].gain(gain, duration, now);
    } else {
      remainders_[key.first].other += gain.total;
    }
  }
}

void SeriesTable::hand_over(Seen seen, Nanos now) {
  for (const Table::iterator series : coldest_first(State::displaced, now)) {
    if (series->second.born <= seen.born && series->second.moved <= seen.moved) drop(series);
  }
  std::vector<Table::iterator> waiting = coldest_first(State::waiting, now);
  for (; !waiting.empty() && series_.size() - waiting.size() < most_; waiting.pop_back()) {
    waiting.back()->second.state = State::counting;
    waiting.back()->second.born = now;
  }
}

std::map<std::string, Remainder> SeriesTable::show(
    Nanos known, const std::function<void(const SeriesKey&, std::uint64_t)>& use) {
  std::map<std::string, Remainder> remainders = remainders_;
  for (auto& [key, series] : series_) {
    const bool whole = series.state != State::waiting && series.born <= known;
    series.shown = series.shown || whole;
    if (!whole) remainders[key.first].pending += series.total;
    if (series.state != State::waiting) use(key, whole ? series.total : 0);
  }
  return remainders;
}

}  // namespace pmc::web
