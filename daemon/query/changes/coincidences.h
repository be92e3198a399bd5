// SPDX-License-Identifier: GPL-2.0-or-later
// What else happened when a rate stepped: markers, new builds, and processes that came or went.
#pragma once

#include "query/changes/changes.h"
#include "query/changes/series.h"

namespace pmc::query {

class Surroundings : private Visitor {
 public:
  Surroundings(History& history, const WindowList& windows) : history_(history), windows_(windows) {}

  /// Reads the windows around these. With `pids`, which takes longer, it can tell that a program was
  /// restarted.
  void read(const std::set<std::size_t>& moments, bool pids);
  /// `module` is the row's, or empty. Others matter only if they are large.
  std::vector<Coincidence> of(const RowSeries::RowStep& step, const std::string& module,
                              std::vector<std::string>& warnings);

 private:
  /// A build by its module's name and ID, or a process by its name and number.
  using Actor = std::pair<std::string, std::string>;
  using Rates = std::map<Actor, double>;
  struct Seen {
    Rates builds;
    Rates processes;
    double seconds = 0;
  };
  using SeenByEvent = std::map<std::string, Seen>;

  void begin(const ScannedWindow& window) override;
  void hit(const Hit& hit) override;
  [[nodiscard]] WindowList::Host around(std::size_t moment) const;
  void add_actors(const RowSeries::RowStep& step, const std::string& module, std::vector<Coincidence>& found);

  struct Counts {
    std::unordered_map<const Module*, double> modules;
    std::map<std::pair<const Owner*, std::uint32_t>, double> processes;
    double seconds = 0;
  };

  History& history_;
  const WindowList& windows_;
  std::map<std::size_t, std::vector<Counts>> counts_;  ///< Of the scan at hand, by window and event.
  std::vector<Counts>* open_ = nullptr;
  std::map<std::size_t, SeenByEvent> seen_;
};

}  // namespace pmc::query
