// SPDX-License-Identifier: GPL-2.0-or-later
#include "publish/meter.h"

#include <random>
#include <sstream>

#include "unit/catch.h"

namespace pmc::publish {
namespace {

using Values = std::map<std::string, std::uint64_t>;

/// A minute in which each of the containers counted its value.
Window minute_of(int minute, const Values& containers) {
  Window window{.monotonic_from = minute * kMinute,
                .duration = kMinute,
                .events = {{.name = "cycles", .active = kMinute / 2, .lost = {1, 0, 2, 0}}},
                .modules = {{.name = "app"}},
                .functions = {{}},
                .frames = {{}}};
  for (const auto& [container, total] : containers) {
    window.counts.push_back({{.task = static_cast<std::uint32_t>(window.tasks.size())}, 1, total});
    window.tasks.push_back({.container = container});
  }
  return window;
}

Values values_of(const Meter& meter, const std::string& metric) {
  Values values;
  std::istringstream lines(meter.exposition());
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("pmcsample_" + metric + "{")) continue;
    const std::size_t labels = line.find('{');
    const std::size_t blank = line.rfind(' ');
    REQUIRE(values.emplace(line.substr(labels, blank - labels), std::stoull(line.substr(blank))).second);
  }
  return values;
}

std::string labels_of(const std::string& container) {
  return R"({event="cycles",module=")" + std::string(container == "[other]" ? container : "app") +
         R"(",container=")" + container + "\"}";
}

TEST_CASE("the largest newcomers get the room, and a stale series gives way") {
  Meter meter;
  meter.limit_series(2);
  meter.add(minute_of(0, {{"a", 1}, {"b", 20}, {"c", 300}}));
  meter.add(minute_of(5, {{"c", 4000}, {"d", 50000}}));
  CHECK(values_of(meter, "events_total") ==
        Values{{labels_of("b"), 20}, {labels_of("c"), 4300}, {labels_of("[other]"), 50001}});

  meter.add(minute_of(12, {{"d", 600000}}));
  CHECK(values_of(meter, "events_total") ==
        Values{{labels_of("c"), 4300}, {labels_of("d"), 600000}, {labels_of("[other]"), 50001}});
  CHECK(values_of(meter, "retired_events_total").begin()->second == 20);
  CHECK(values_of(meter, "active_seconds_total").begin()->second == 90);
  CHECK(values_of(meter, "lost_samples_total").at(R"({event="cycles",reason="queue_full"})") == 6);
}

TEST_CASE("under churn no series falls, and their increases add up to what was counted") {
  std::minstd_rand random(7);
  Meter meter;
  meter.limit_series(20);
  Values before;
  for (int minute = 0; minute < 200; ++minute) {
    Values containers;
    for (int each = 0; each < 5; ++each)
      containers[std::to_string(minute + random() % 20)] += 1 + random() % 99;
    meter.add(minute_of(minute, containers));

    std::uint64_t counted = 0;
    for (const auto& [container, total] : containers) counted += total;
    const Values after = values_of(meter, "events_total");
    REQUIRE(after.size() <= 21);
    std::uint64_t increases = 0;
    for (const auto& [labels, value] : after) {
      REQUIRE(value >= before[labels]);
      increases += value - before[labels];
    }
    REQUIRE(increases == counted);
    before = after;
  }
  CHECK(values_of(meter, "retired_events_total").begin()->second > 0);
}

TEST_CASE("names that are cut to the same label share one series") {
  Meter meter;
  const std::string start(200, 'x');
  meter.add(minute_of(0, {{start + "a", 1}, {start + "b", 2}}));
  CHECK(values_of(meter, "events_total").at(labels_of(start)) == 3);
}

}  // namespace
}  // namespace pmc::publish
