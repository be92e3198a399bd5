// SPDX-License-Identifier: GPL-2.0-or-later
#include <map>
#include <random>

#include "collect/aggregate/aggregator.h"
#include "collect/aggregate/cpu_times.h"
#include "collect/aggregate/span_tracker.h"
#include "collect/source/orderer.h"
#include "unit/catch.h"

namespace pmc {

TEST_CASE("records that are drained a round late still come out in order") {
  std::mt19937 random(3);  // NOLINT(cert-msc*)
  source::Orderer orderer;
  std::vector<Nanos> put;
  std::vector<Nanos> got;
  const auto collect = [&](const Record& record, bool late) { got.push_back(late ? -1 : time_of(record)); };
  for (Nanos round = 1; round < 200; ++round) {
    std::vector<Record> records;
    for (auto left = random() % 30; left > 0; --left) {
      put.push_back((round - 1) * 100 + static_cast<Nanos>(random() % 200));
      records.emplace_back(Sample{.time = put.back()});
    }
    orderer.add(std::move(records));
    orderer.release(round * 100, collect);
  }
  orderer.release(INT64_MAX, collect);
  std::sort(put.begin(), put.end());
  CHECK(got == put);

  orderer.add({Exit{.time = 5}});
  orderer.release(INT64_MAX, collect);
  CHECK(got.back() == -1);
}

TEST_CASE("counts hold every sample once, under its own key") {
  std::mt19937 random(4);  // NOLINT(cert-msc*)
  const std::array tasks{std::make_shared<const Task>(Task{.tid = 0}),
                         std::make_shared<const Task>(Task{.tid = 1})};
  using Key = std::tuple<std::uint32_t, std::uint64_t, std::uint32_t, std::uint16_t>;
  std::map<Key, std::pair<std::uint64_t, std::uint64_t>> put;
  aggregate::Aggregator aggregator(true);
  for (int i = 0; i < 20000; ++i) {
    const Sample sample{.pc = random() % 900,
                        .weight = random(),
                        .tid = static_cast<std::uint32_t>(random() % 2),
                        .cpu = static_cast<std::uint32_t>(random() % 3),
                        .event = static_cast<std::uint16_t>(random() % 2),
                        .mode = Mode::kernel};
    aggregator.add(sample, tasks.at(sample.tid), {nullptr, sample.pc});
    auto& [samples, total] = put[{sample.tid, sample.pc, sample.cpu, sample.event}];
    samples += 1;
    total += sample.weight;
  }
  const Tally tally = aggregator.take();
  decltype(put) got;
  for (const auto& [key, samples, total, squares] : tally.window.counts) {
    got[{tally.window.tasks[key.task].tid, tally.locations[key.frame].offset, key.cpu, key.event}] = {samples,
                                                                                                      total};
  }
  CHECK((got == put));
  CHECK(tally.rows.size() == 20000);
  CHECK(std::all_of(tally.rows.begin(), tally.rows.end(), [](const SampleRow& row) { return row.pc == 0; }));
  CHECK(aggregator.take().window.counts.empty());
}

TEST_CASE("an event is active only during its group's turns") {
  aggregate::SpanTracker tracker({{.group = 0}, {.group = 1}, {.group = kEveryGroup}}, 100);
  const auto active_until = [&](Nanos time) {
    std::vector<Nanos> active;
    for (const EventSpan& span : tracker.take(time)) active.push_back(span.active);
    return active;
  };
  tracker.select(130, 1);
  CHECK(active_until(200) == std::vector<Nanos>{30, 70, 100});
  tracker.select(240, 0);
  tracker.add(Starvation{300, 2, 0.25});
  CHECK(active_until(300) == std::vector<Nanos>{60, 40, 75});
  // Sources date it just before the window's end.
  tracker.add(Starvation{399, 2, 1});
  CHECK(active_until(400) == std::vector<Nanos>{100, 0, 0});
  CHECK(active_until(500) == std::vector<Nanos>{100, 0, 100});
}

TEST_CASE("CPU times are differences of /proc/stat") {
  aggregate::CpuClock clock;
  const auto lap = [&](const char* text) { return clock.lap(aggregate::parse_cpu_times(text, 10)); };
  CHECK(lap("cpu  9 9 9 9 9 9 9 9\ncpu3 1 1 1 50 1 1 1 1 0 0\nintr 5\n").empty());
  CHECK((lap("cpu3 2 3 5 58 17 33 65 999 0 0\ncpu4 7 7 7 7 7 7 7 7\n") ==
         std::vector<CpuTime>{{3, 30, 1000, 240}}));
  CHECK((lap("cpu3 2 3 5 57 17 33 65 999 0 0\n") == std::vector<CpuTime>{{3, 0, 0, 0}}));
}

}  // namespace pmc
