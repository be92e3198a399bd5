// SPDX-License-Identifier: GPL-2.0-or-later
// Running totals of the windows, in Prometheus's text format.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "model/window.h"
#include "store/writer.h"

namespace pmc::publish {

inline constexpr std::size_t kUsualSeries = 2000;
/// A series that has stood still for this long may give its place to a new one.
inline constexpr Nanos kRetiringAge = 10 * kMinute;

/// What the daemon says of itself.
struct Vitals {
  std::string version;
  std::string source;
  std::string backend;
  bool sampling = false;
  bool reload_failed = false;
  store::Health store;
};

/// Each event that was counted is in exactly one place: its own series, the event's "[other]"
/// series if there was no room, or the event's retired total once its series has been dropped. A
/// series never takes over what another one counted, which would show as a burst in its rate.
/// For any thread.
class Meter {
 public:
  /// At most `most` series by module and container, beside one "[other]" for each event.
  void limit_series(std::size_t most);
  void add(const Window& window);
  void set_vitals(Vitals vitals);

  [[nodiscard]] std::string exposition() const;

 private:
  struct EventTotals {
    std::uint64_t samples = 0;
    std::uint64_t other = 0;
    std::uint64_t retired = 0;
    Nanos active = 0;
    Nanos throttled = 0;
    Losses lost{};
  };
  struct Series {
    std::uint64_t total = 0;
    Nanos moved_at = 0;
  };
  /// The event's label, and the other two as they are written.
  using Key = std::pair<std::string, std::string>;

  /// Drops the stalest series, of those that last moved before `cutoff`, until `most` are left.
  void retire(std::size_t most, Nanos cutoff);
  [[nodiscard]] std::string event_metrics() const;
  [[nodiscard]] std::string own_metrics() const;

  mutable std::mutex mutex_;
  std::size_t most_series_ = kUsualSeries;
  std::map<std::string, EventTotals> events_;
  std::map<Key, Series> series_;
  Vitals vitals_;
};

}  // namespace pmc::publish
