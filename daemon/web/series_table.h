// SPDX-License-Identifier: GPL-2.0-or-later
// Which modules and containers have a series of their own, in a table of limited size.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "web/audience.h"

namespace pmc::web {

inline constexpr std::size_t kUsualSeries = 2000;
inline constexpr const char* kOtherLabels = R"(module="[other]",container="[other]")";

/// The event's label, and the other two as they are written.
using SeriesKey = std::pair<std::string, std::string>;

/// What one series counted in one window.
struct Gain {
  std::uint64_t total = 0;
  double samples = 0;  ///< Of the event's mean weight, which makes events comparable.
};

/// What an event has counted beside the values of its series.
struct Remainder {
  std::uint64_t other = 0;    ///< There was no room for it.
  std::uint64_t retired = 0;  ///< Its series was shown, and has gone.
  std::uint64_t pending = 0;  ///< Its series will show it.
};

/// Each event that was counted is in exactly one place: its series, or a part of the remainder. A
/// series never takes over what another one has shown, which would be a burst in its rate.
///
/// In a full table, a newcomer displaces the coldest series if it is clearly hotter. That one stops
/// counting, but stays until its last value has been read. Meanwhile the newcomer counts unseen.
class SeriesTable {
 public:
  /// Drops the coldest at once, if there are more.
  void limit(std::size_t most, Nanos now);
  void add(const std::map<SeriesKey, Gain>& gains, Nanos duration, Nanos now);
  /// Drops the displaced series that have been `seen`, and gives their places to those that wait.
  void hand_over(Seen seen, Nanos now);

  /// Passes on each series, at 0 if it was born after `known`. Returns each event's remainder.
  std::map<std::string, Remainder> show(Nanos known,
                                        const std::function<void(const SeriesKey&, std::uint64_t)>& use);

 private:
  enum class State { waiting, counting, displaced };
  struct Series {
    State state = State::waiting;
    std::uint64_t total = 0;
    bool shown = false;  ///< Above 0.
    Nanos born = 0;      ///< When it got its place.
    Nanos moved = 0;
    double mean_rate = 0;  ///< Samples a second in about the minute before it `moved`,
    double last_rate = 0;  ///< and in that window.

    void gain(const Gain& gain, Nanos duration, Nanos now);
    [[nodiscard]] double heat(Nanos now) const;
  };
  using Table = std::map<SeriesKey, Series>;

  std::vector<Table::iterator> coldest_first(State state, Nanos now);
  void drop(Table::iterator series);

  std::size_t most_ = kUsualSeries;
  Table series_;
  std::map<std::string, Remainder> remainders_;
};

}  // namespace pmc::web
