// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/turn_clocks.h"

#include <map>

#include "unit/catch.h"

namespace pmc::aggregate {

TEST_CASE("cycles are counted again by turn and type of core, and lose nothing by it") {
  const Encoding big{.core_type = 0, .cpus = {0}};
  const Encoding small{.core_type = 1, .cpus = {1}};
  const std::vector<Event> events{{.name = "cycles", .encodings = {big, small}},
                                  {.name = "topdown.golden-cove.slots", .group = 0, .encodings = {big}},
                                  {.name = "topdown.gracemont.retired", .group = 0, .encodings = {small}},
                                  {.name = "topdown.golden-cove.heavy", .group = 1, .encodings = {big}}};
  TurnClocks clocks(events, 0);
  Tally tally{.window = {.duration = 100}};
  Window& window = tally.window;
  for (const Event& event : events) window.events.push_back({{.name = event.name}, 50});
  const auto take = [&](std::uint16_t event, std::uint32_t cpu, std::uint64_t weight) {
    Sample sample{.cpu = cpu, .event = event};
    clocks.mark(sample);
    tally.rows.push_back({.weight = weight, .count = static_cast<std::uint32_t>(window.counts.size())});
    window.counts.push_back({{.event = sample.event}, 1, weight});
  };
  take(0, 0, 100);
  take(0, 1, 200);
  take(1, 0, 7);
  clocks.select(60, 1);
  take(0, 0, 300);
  take(0, 1, 400);
  window.counts.push_back({{.event = 0}, 0, 100});  // A tenth more was counted, and not sampled.
  clocks.finish(tally, 100);

  std::map<std::string, std::uint64_t> totals;
  for (const Count& count : window.counts) totals[window.events.at(count.key.event).kind.name] += count.total;
  CHECK(totals == std::map<std::string, std::uint64_t>{{"cycles", 1100},
                                                       {"topdown.golden-cove.slots", 7},
                                                       {"topdown.turn(golden-cove.slots)", 110},
                                                       {"topdown.turn(gracemont.retired)", 220},
                                                       {"topdown.turn(gracemont)", 440},
                                                       {"topdown.turn(golden-cove.heavy)", 330}});
  std::vector<std::uint16_t> events_of_rows;
  for (const SampleRow& row : tally.rows) events_of_rows.push_back(window.counts.at(row.count).key.event);
  CHECK(events_of_rows == std::vector<std::uint16_t>{0, 4, 0, 6, 1, 0, 5, 0, 7});
  // Cycles had their counter for half of the window.
  CHECK(window.events.at(4).active == 30);
  CHECK(window.events.at(5).active == 20);
}

}  // namespace pmc::aggregate
