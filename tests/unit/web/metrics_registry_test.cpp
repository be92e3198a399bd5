// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/metrics_registry.h"

#include <random>
#include <sstream>

#include "unit/catch.h"

namespace pmc::web {
namespace {

using Values = std::map<std::string, std::uint64_t>;

/// Ten seconds in which each of the containers took its number of samples, of weight 1.
Window window_of(const Values& containers) {
  Window window{.duration = 10 * kSecond,
                .events = {{{.name = "cycles"}, 5 * kSecond, {.lost = {1, 0, 2, 0}}}},
                .modules = {{.name = "app"}},
                .functions = {{}},
                .frames = {{}}};
  for (const auto& [container, total] : containers) {
    window.counts.push_back({{.task = static_cast<std::uint32_t>(window.tasks.size())}, total, total});
    window.tasks.push_back({.container = container});
  }
  return window;
}

/// By the value of their last label.
Values values_of(const std::string& text, const std::string& metric = "events_total") {
  Values values;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("pmcsample_" + metric + "{")) continue;
    const std::size_t end = line.rfind('"');
    const std::size_t start = line.rfind('"', end - 1) + 1;
    REQUIRE(values.emplace(line.substr(start, end - start), std::stoull(line.substr(end + 2))).second);
  }
  return values;
}

std::uint64_t sum_of(const Values& values) {
  std::uint64_t sum = 0;
  for (const auto& [name, value] : values) sum += value;
  return sum;
}

/// Adds up what Prometheus would: the gains between one scrape of a series and the next.
struct Increases {
  void take(const std::string& text) {
    const Values values = values_of(text);
    for (const auto& [name, value] : values) {
      // Only a series that has gone and come again may fall, and then to 0.
      if (last.contains(name) && value > 0) REQUIRE(value >= last[name]);
      if (last.contains(name) && value > 0) gained[name] += value - last[name];
    }
    last = values;
  }
  Values last;
  Values gained;
};

struct Scraped {
  void add(const Values& containers) {
    now += 10 * kSecond;
    registry.add(window_of(containers));
  }
  Nanos now = kDay;
  MetricsRegistry registry{[this] { return now; }};
};

TEST_CASE_METHOD(Scraped, "each scraper sees a new series at 0, and then whole") {
  add({{"old", 5}});
  now += kHour;
  CHECK(values_of(registry.scrape("one")) == Values{{"old", 5}, {"[other]", 0}});
  add({{"job", 700}});
  for (const char* scraper : {"one", "two"}) {
    const std::string first = registry.scrape(scraper);
    CHECK(values_of(first) == Values{{"old", 5}, {"job", 0}, {"[other]", 0}});
    CHECK(values_of(first, "pending_events") == Values{{"cycles", 700}});
    CHECK(values_of(registry.scrape(scraper)) == Values{{"old", 5}, {"job", 700}, {"[other]", 0}});
  }
}

TEST_CASE_METHOD(Scraped, "off-cpu has a series for each reason, which starts at 0") {
  CHECK(values_of(registry.totals(), "off_cpu_seconds_total").empty());
  Window window = window_of({{"a", 2 * kSecond}, {"b", 3 * kSecond}, {"c", 7 * kSecond}});
  window.events[0].kind.name = kOffCpuEvent;
  window.counts[0].key.flags = with_wait(0, Wait::lock);
  window.counts[1].key.flags = with_wait(kIdleThread, Wait::lock);
  window.counts[2].key.flags = with_wait(0, Wait::throttled);
  registry.add(window);
  Values expected{{"other", 0},   {"lock", 0}, {"sleep", 0},    {"disk", 0},
                  {"network", 0}, {"cpu", 0},  {"throttled", 0}};
  CHECK(values_of(registry.scrape("one"), "off_cpu_seconds_total") == expected);
  expected["lock"] = 5;
  expected["throttled"] = 7;
  CHECK(values_of(registry.scrape("one"), "off_cpu_seconds_total") == expected);
}

TEST_CASE_METHOD(Scraped, "a new event's own counters start at 0 too") {
  add({{"job", 700}});
  CHECK(values_of(registry.scrape("one"), "active_seconds_total") == Values{{"cycles", 0}});
  const std::string second = registry.scrape("one");
  CHECK(values_of(second, "active_seconds_total") == Values{{"cycles", 5}});
  CHECK(values_of(second, "lost_samples_total").at("queue_full") == 2);
}

TEST_CASE_METHOD(Scraped, "a crowd of scrapers makes no counter fall") {
  add({{"job", 700}});
  registry.scrape("one");
  registry.scrape("one");
  for (int other = 0; other < 300; ++other) registry.scrape(std::to_string(other));
  CHECK(values_of(registry.scrape("one")).at("job") == 700);
}

TEST_CASE_METHOD(Scraped, "the file holds a new series at 0 for a whole interval") {
  registry.expect_scrapes(kMinute, true);
  add({{"job", 700}});
  for (const Nanos end = now + kMinute; now <= end; now += 5 * kSecond) {
    CHECK(values_of(registry.file_text()).at("job") == 0);
  }
  CHECK(values_of(registry.file_text()).at("job") == 700);
}

TEST_CASE_METHOD(Scraped, "a hot newcomer displaces the coldest series, and is counted whole") {
  registry.limit_series(2);
  Increases seen;
  for (int round = 0; round < 6; ++round) {
    add({{"cold", 20}, {"warm", 300}, {"tiny", 1}});
    seen.take(registry.scrape("one"));
  }
  add({{"cold", 20}, {"warm", 300}, {"hot", 9000}});
  for (int round = 0; round < 3; ++round) seen.take(registry.scrape("one"));
  CHECK(seen.last == Values{{"warm", 2100}, {"hot", 9000}, {"[other]", 6}});
  CHECK(seen.gained == Values{{"cold", 140}, {"warm", 2100}, {"hot", 9000}, {"[other]", 6}});
  CHECK(values_of(registry.totals(), "retired_events_total") == Values{{"cycles", 140}});
}

TEST_CASE_METHOD(Scraped, "equals do not displace each other, but a stale series gives way to any") {
  registry.limit_series(1);
  add({{"first", 100}});
  for (int round = 0; round < 20; ++round) add({{"first", 100}, {"second", 150}});
  CHECK(values_of(registry.totals()) == Values{{"first", 2100}, {"[other]", 3000}});
  now += kHour;
  add({{"tiny", 1}});
  CHECK(values_of(registry.totals()) == Values{{"tiny", 1}, {"[other]", 3000}});
}

TEST_CASE_METHOD(Scraped, "under churn, every reader's increases add up to what was counted") {
  const unsigned seed = GENERATE(1, 2, 3);
  std::minstd_rand random(seed);
  registry.limit_series(8);
  registry.expect_scrapes(30 * kSecond, seed > 1);
  std::map<std::string, Increases> readers;
  std::uint64_t counted = 0;
  for (unsigned round = 0; round < 340; ++round) {
    Values containers;
    for (int each = 0; each < 5 && round < 300; ++each) {
      containers[std::to_string(round / 4 + random() % 20)] += 1 + random() % (2U << random() % 12);
    }
    add(containers);
    counted += sum_of(containers);

    const std::string text = registry.scrape("often");
    readers["often"].take(text);
    if (round % 3 == 0) readers["seldom"].take(registry.scrape("seldom"));
    const std::string file = seed > 1 ? registry.file_text() : "";
    if (seed > 1 && round % 3 == 1) readers["file"].take(file);
    REQUIRE(values_of(text).size() <= 9);
    REQUIRE(sum_of(values_of(text)) + sum_of(values_of(text, "retired_events_total")) +
                sum_of(values_of(text, "pending_events")) ==
            counted);
  }
  for (const auto& [name, reader] : readers) {
    CAPTURE(name);
    CHECK(sum_of(reader.gained) == counted);
    CHECK(reader.gained.size() > 30);
  }
}

TEST_CASE_METHOD(Scraped, "idle CPUs are in no metric") {
  Window window = window_of({{"work", 30}, {"rest", 700}});
  window.modules.push_back({.kind = ModuleKind::idle, .name = "[idle]"});
  window.functions.push_back({.module = 1});
  window.frames.push_back({.function = 1});
  window.counts.front().key.frame = 1;
  registry.add(window);
  CHECK(values_of(registry.totals()) == Values{{"work", 30}, {"[other]", 0}});
  CHECK(values_of(registry.totals(), "samples_total") == Values{{"cycles", 30}});
}

TEST_CASE_METHOD(Scraped, "names that are cut to the same label share one series") {
  const std::string start(256, 'x');
  add({{start + "a", 1}, {start + "b", 2}});
  CHECK(values_of(registry.totals()).at(start) == 3);
}

TEST_CASE("top-down's level 1 is shown as cycles, for each module and for the machine") {
  const std::string turn = "topdown.turn(gracemont.retired+gracemont.frontend+gracemont.backend)";
  Window window = window_of({});
  for (const std::string& name :
       {std::string("topdown.gracemont.retired"), std::string("topdown.gracemont.frontend"),
        std::string("topdown.gracemont.backend"), turn})
    window.events.push_back({{.name = name}, kSecond});
  // A fifth of the cycles fall into the turns, and each has five slots.
  const auto add = [&](const std::string& container, std::uint64_t cycles, std::uint64_t retired) {
    const auto task = static_cast<std::uint32_t>(window.tasks.size());
    window.tasks.push_back({.container = container});
    for (const auto& [event, total] : {std::pair<std::uint16_t, std::uint64_t>{0, cycles},
                                       {1, retired},
                                       {3, cycles - retired},
                                       {4, cycles / 5}})
      window.counts.push_back({{.task = task, .event = event}, total, total});
  };
  add("busy", 4000, 1000);
  // These two have enough samples only together.
  add("thin", 100, 100);
  add("slim", 100, 100);
  MetricsRegistry registry;
  registry.limit_series(100);
  registry.add(window);
  const std::string text = registry.totals();
  CHECK(values_of(text, "topdown_cycles_total") ==
        Values{{"retiring", 1200}, {"frontend-bound", 0}, {"bad-speculation", 0}, {"backend-bound", 3000}});
  CHECK(text.find(R"({event="topdown.retiring",module="app",container="busy"} 1000)") != std::string::npos);
  CHECK(text.find(R"({event="topdown.retiring",module="app",container="thin"})") == std::string::npos);
  CHECK(text.find("gracemont") == std::string::npos);
  CHECK(values_of(text, "samples_total").at("topdown") == 4200);
}

}  // namespace
}  // namespace pmc::web
