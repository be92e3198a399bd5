// SPDX-License-Identifier: GPL-2.0-or-later
// Running totals of the windows, in Prometheus's text format.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "base/model/overhead.h"
#include "base/model/wait.h"
#include "base/model/window.h"
#include "base/os/clock.h"
#include "store/local/writer.h"
#include "web/audience.h"
#include "web/series_table.h"

namespace pmc::web {

/// What the daemon says of itself.
struct DaemonState {
  std::string version;
  std::string source;
  std::string backend;
  bool sampling = false;
  bool reload_failed = false;
  store::Health store;
  std::size_t files_behind = 0;  ///< Those whose names stored or open windows wait for.
  Nanos files_behind_for = 0;
  std::size_t maps_behind = 0;
  std::optional<Overhead> overhead;
};

/// Prometheus counts only what a counter gains between two scrapes, so each reader is first shown a
/// new counter at 0. Idle CPUs are left out of everything. For any thread.
class MetricsRegistry {
 public:
  explicit MetricsRegistry(std::function<Nanos()> clock = os::monotonic_now) : clock_(std::move(clock)) {}

  /// At most `most` series by module and container, beside one "[other]" for each event.
  void limit_series(std::size_t most);
  /// The longest time between two scrapes, and whether some are of the metrics file.
  void expect_scrapes(Nanos interval, bool of_file);
  void add(const Window& window);
  void set_state(DaemonState state);

  /// The text for one scraper, which has the same name each time.
  std::string scrape(const std::string& scraper);
  /// The text for the metrics file.
  std::string file_text();
  /// The text with nothing held at 0.
  std::string totals();

 private:
  struct EventTotals {
    Nanos born = 0;
    std::uint64_t samples = 0;
    Nanos active = 0;
    EventCounters counters;
    std::array<Nanos, kWaitNames.size()> by_wait{};  ///< Of off-cpu.
    std::string_view part;                           ///< If it is one of top-down's level 1,
    std::uint64_t part_cycles = 0;                   ///< and then its cycles in the whole machine.
  };

  /// Each reading is later than the one before.
  Nanos tick();
  void hand_over();
  /// Counters that were born after `known` are shown at 0.
  std::string event_metrics(Nanos known);
  [[nodiscard]] std::string own_metrics() const;

  std::mutex mutex_;
  std::function<Nanos()> clock_;
  Nanos now_ = 0;
  std::map<std::string, EventTotals> events_;
  WindowCounters counters_;
  Audience audience_;
  SeriesTable table_;
  DaemonState state_;
};

}  // namespace pmc::web
