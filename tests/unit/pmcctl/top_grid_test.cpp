// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/grid.h"

#include "unit/catch.h"

namespace pmc::top {

TEST_CASE("top shows level 1 after the first event, in place of its events") {
  Snapshot snapshot{.modules = {{.name = "app"}}, .functions = {{.name = "f"}}, .owners = {{}}};
  // Of 500 slots, 100 retire and 350 wait for the back end.
  for (const auto& [name, total] :
       std::vector<std::pair<std::string, std::uint64_t>>{{"cycles", 100},
                                                          {"topdown.gracemont.retired", 100},
                                                          {"topdown.gracemont.frontend", 50},
                                                          {"topdown.gracemont.backend", 350},
                                                          {"instructions", 50}}) {
    const Amount amount{total, total, static_cast<double>(total)};
    snapshot.entries.push_back({.event = snapshot.overview.events.size(), .offset = 0, .amount = amount});
    query::EventOverview& event = snapshot.overview.events.emplace_back();
    event.name = name;
    event.amount = amount;
    event.active_seconds = 1;
    event.auxiliary = name.starts_with("topdown.");
  }
  const Grid grid = make_grid(snapshot, By::function, std::nullopt, false);
  CHECK(grid.titles == std::vector<std::string>{"cycles", "retiring", "frontend-bound", "bad-speculation",
                                                "backend-bound", "instructions", "cpi"});
  std::string cells;
  for (const Cell& cell : grid.rows.at(0).cells) cells += cell.text + " ";
  CHECK(cells == "100.0% 20.0% 10.0% 0.0% 70.0% 100.0% 2.00 ");

  const query::FunctionSamples code = samples_of_function(snapshot, grid.rows[0].key, std::nullopt);
  REQUIRE(code.events.size() == 2);
  CHECK(code.by_offset.at(0).at(1).total == 50);
}

}  // namespace pmc::top
